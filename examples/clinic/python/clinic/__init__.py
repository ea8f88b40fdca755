"""A clinic's chat bot that cancels appointments only with the approval of staff."""
