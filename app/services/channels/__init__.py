"""Ways in besides typing in our page. Each ends in a call to `Dialogues`."""
