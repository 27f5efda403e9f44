"""Fixtures for the tests that need the stock tools of LLVM and MLIR."""

import pytest

from recover.support.errors import ToolError
from recover.system.llvm import find_tool


@pytest.fixture(scope="session")
def mlir_tools():
    """The path of each tool by its name. The test is skipped if one is missing."""
    try:
        return {name: find_tool(name) for name in ("mlir-opt", "mlir-runner", "opt", "clang")}
    except ToolError as error:
        pytest.skip(str(error))
