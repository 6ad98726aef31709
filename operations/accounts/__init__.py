"""An operation's account: choosing it, keeping to it, and what follows when it changes."""
