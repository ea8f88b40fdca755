"""What the tests drive the real gate with, and the real peers that it talks to."""
