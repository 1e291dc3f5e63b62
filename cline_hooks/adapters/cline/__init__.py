"""Python plugins as a plugin of Cline itself: `package` writes it, `shim.js` runs in Cline, `guest` is its child."""
