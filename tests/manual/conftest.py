import pytest

from harness.manual import Terminal


@pytest.fixture
def terminal(stack):
    """`terminal(folder, NAME=value)`: a shell that ends with the test, as does all that it started."""
    return lambda folder, **variables: stack.enter_context(Terminal(folder, variables))
