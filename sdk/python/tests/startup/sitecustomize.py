"""test.sh puts this folder on the path of every Python that the tests start.

Importing a framework makes a million objects that live until the end. With its usual thresholds, the garbage
collector goes through them again and again, and once more on exit, which takes longer than the import itself.
"""

import atexit
import gc

gc.set_threshold(200_000, 20, 100)
atexit.register(gc.freeze)
