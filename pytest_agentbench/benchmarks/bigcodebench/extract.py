"""This module takes the solution out of a reply: the entry point and what it needs, without prose or examples."""

import ast
import itertools
import re
import symtable
import textwrap
from collections import defaultdict
from contextlib import suppress

from ..replies import conclusion_of
from .reply import Statement, blocks, dedent, parse_start, statements

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_FILLERS = {"add", "append", "extend", "insert", "setdefault", "update"}


def extract_code(reply: str, entry_point: str, code_prompt: str) -> str:
    """Return the code to grade from a model's reply.

    If the reply does not define the entry point, a bare function body is appended to ``code_prompt``. Failing that, the
    piece most likely to be code is returned, so that grading shows what is wrong with it.
    """
    pieces = blocks(reply if "</think>" in code_prompt else conclusion_of(reply))
    try:
        found = statements(pieces)
    except (RecursionError, ValueError):
        found = []
    definitions = [each for each in found if _defines(each.node, entry_point)]
    if definitions:
        # Drafts and restated signatures come before the answer; a repeat that was cut off comes after.
        main = max(reversed(definitions), key=lambda each: (not _is_stub(each.node), each.whole))
        return _join(_needed_statements(main, found, entry_point))

    signature = re.compile(rf"\bdef +{re.escape(entry_point)}\b")
    if broken := [piece for piece in pieces if signature.search(piece)]:
        return broken[-1].strip("\n")
    fenced_first = pieces[1::2] + pieces[::2]
    for piece in fenced_first:
        if body := _bare_body(piece):
            return code_prompt + body
    return max(pieces[1::2] or pieces, key=len).strip("\n")


def _defines(node: ast.stmt, name: str) -> bool:
    if isinstance(node, ast.Assign):
        return any(isinstance(target, ast.Name) and target.id == name for target in node.targets)
    return isinstance(node, _DEFINITIONS) and node.name == name


def _is_stub(node: ast.stmt) -> bool:
    return not isinstance(node, _DEFINITIONS) or all(
        isinstance(line, ast.Pass) or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        for line in node.body
    )


def _needed_statements(main: Statement, found: list[Statement], entry_point: str) -> list[Statement]:
    """Select the entry point, the imports before it in its block, and whatever sets or fills a name that they use."""
    position = next(index for index, each in enumerate(found) if each is main)
    providers: dict[str, list[int]] = defaultdict(list)
    changers: dict[str, list[int]] = defaultdict(list)
    pending = [position]
    for index, each in enumerate(found):
        binds, changes = _writes(each.node)
        if entry_point in binds or _is_unwanted(each.node, entry_point):
            continue
        if isinstance(each.node, _IMPORTS) and each.block == main.block and index < position:
            pending.append(index)
        for name in binds:
            providers[name].append(index)
        for name in changes if index < position else ():
            changers[name].append(index)

    kept: set[int] = set()
    while pending:
        index = pending.pop()
        if index not in kept:
            kept.add(index)
            for name in _uses(found[index].node):
                best = _best_providers(providers.pop(name, []), position, found)
                near = {found[each].block for each in (position, *best)}
                pending += best + [each for each in changers.pop(name, []) if found[each].block in near]
    return [found[index] for index in sorted(kept)]


def _best_providers(providers: list[int], position: int, found: list[Statement]) -> list[int]:
    """Choose which of the statements that set a name to keep.

    Those in the entry point's own block are preferred. Of the candidates before the entry point, keep those in the
    nearest block. If none comes before it, keep only the first after it, because later ones tend to be examples.
    """
    providers = [index for index in providers if found[index].block == found[position].block] or providers
    before = [index for index in providers if index < position]
    return [index for index in before if found[index].block == found[before[-1]].block] or providers[:1]


def _is_unwanted(node: ast.stmt, entry_point: str) -> bool:
    if isinstance(node, ast.ImportFrom):
        # Such an import must come first, but the calibration goes before the solution.
        return node.module == "__future__"
    return not isinstance(node, _DEFINITIONS) and not _uses(node).isdisjoint({entry_point, "__name__"})


def _writes(node: ast.AST) -> tuple[set[str], set[str]]:
    """Return the names that a statement binds, and the names whose values it changes in place.

    Setting an item or an attribute, and filling a collection, count as changes.
    """
    binds: set[str] = set()
    changes: set[str] = set()
    pending = [node]
    while pending:
        match part := pending.pop():
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                binds.add(part.name)
            case ast.alias():
                binds.add(part.asname or part.name.partition(".")[0])
            case ast.AugAssign(target=target):
                changes |= _root(target)
            case ast.Name(ctx=ast.Store()):
                binds.add(part.id)
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                changes |= _root(part)
            # The call counts only as a statement of its own, because ``y = np.append(a, b)`` changes nothing.
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)) if method.attr in _FILLERS:
                changes |= _root(method)
            case ast.comprehension() | ast.Lambda():
                pass
            case _:
                pending += ast.iter_child_nodes(part)
    return binds, changes


def _root(target: ast.expr) -> set[str]:
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return {target.id} if isinstance(target, ast.Name) else set()


def _uses(node: ast.AST) -> set[str]:
    """Return the module-level names that a statement may read."""
    # Only a function's scopes are analysed. In a class, an attribute may shadow the constant that it copies.
    if isinstance(node, _FUNCTIONS):
        with suppress(SyntaxError, RecursionError, ValueError):
            scopes = [symtable.symtable(ast.unparse(node), "reply", "exec")]
            for scope in scopes:
                scopes += scope.get_children()
            symbols = (symbol for scope in scopes for symbol in scope.get_symbols())
            read = {each.get_name() for each in symbols if each.is_global() and each.is_referenced()}
            return read.union(*(part.names for part in ast.walk(node) if isinstance(part, ast.Global)))
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _join(kept: list[Statement]) -> str:
    text = kept[0].source
    for previous, each in itertools.pairwise(kept):
        roomy = isinstance(previous.node, _DEFINITIONS) or isinstance(each.node, _DEFINITIONS)
        text += ("\n\n" if roomy else "\n") + each.source
    return text + "\n"


def _bare_body(piece: str) -> str | None:
    """Return the piece as the indented body of a function, or None if it is not one."""
    text = piece.strip("\n")
    indented = textwrap.indent("\n".join(dedent(text)), "    ")
    # The body may be correctly indented, perhaps with prose after it. It may also have lost all of its indentation, or
    # only that of its first line.
    for candidate in (text, indented, f"    {text}"):
        parsed = parse_start(["def body():", *candidate.split("\n")])
        if parsed and parsed[1].body:
            lines, function = parsed[0], parsed[1].body[0]
            assert isinstance(function, ast.FunctionDef)
            own = (line for line in function.body if not isinstance(line, _DEFINITIONS))
            if candidate is text or any(isinstance(part, ast.Return) for line in own for part in ast.walk(line)):
                return "\n".join(lines[1 : function.end_lineno]) + "\n"
    return None
