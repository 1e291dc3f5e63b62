"""What Cline cannot enforce. The export refuses a plugin that is seen to need any of it."""

from ...gate.limits import HostLimits

LIMITS = HostLimits(
    "Cline",
    lacks={
        "before_run.prompt": "Cline lets no plugin change the prompt.",
        "before_model.system_prompt": "Cline lets no hook change the system prompt.",
        "after_model.message": "Cline lets no plugin change a reply.",
        "after_model.feedback": "Cline lets no plugin ask for another turn.",
        "hold_stream": "Cline shows a reply as it streams.",
        "completes_run": "Cline can lose this on the way from a plugin.",
        **dict.fromkeys(["mcp", "skills", "providers", "automationEvents"], "This capability is not exported."),
    },
    partly={"before_tool.result": "The tool does not run, and the model gets the result as a refusal."},
    notes=("When a plugin stops a run or fails, the reason is in Cline's log, and not in the run's result.",),
)
