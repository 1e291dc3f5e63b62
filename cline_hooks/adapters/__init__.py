"""Other hosts. An adapter translates between its host and the gate, and holds no rule."""
