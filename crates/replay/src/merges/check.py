"""Prints a line for each fault of a Python or JSON file."""

import ast
import json
import sys
from collections import Counter


def report(where: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            print(f"{where} has {ascii(name)} {count} times")


def bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return [name.asname or name.name for name in statement.names if name.name != "*"]
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        decorators = " ".join(map(ast.unparse, statement.decorator_list))
        if not any(word in decorators for word in ("overload", ".setter", ".deleter", ".register")):
            return [statement.name]
    return []


def check(path: str) -> None:
    with open(path, "rb") as file:
        source = file.read()
    if path.endswith(".json"):
        json.loads(source, object_pairs_hook=lambda pairs: report("an object", [key for key, _ in pairs]))
        return
    compile(source, path, "exec")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Dict):
            report("a dict", [ast.unparse(key) for key in node.keys if key])
        elif isinstance(body := getattr(node, "body", None), list):
            report(getattr(node, "name", "a block"), [name for part in body for name in bound(part)])


try:
    check(sys.argv[1])
except (SyntaxError, ValueError):
    print("it does not parse")
