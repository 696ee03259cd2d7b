"""The one place where a command's outcome becomes output and an exit code. Click only parses."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import click
import msgspec

from fleettools.core import scrub, words
from fleettools.core.verdict import Answer, CouldNotLook, Failure, Interrupted, WrongUsage

HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

dry_run = click.option("-n", "--dry-run", is_flag=True, help="Say what would happen; do nothing.")


class Command(click.Command):
    """Takes `--json`, and ends its help with an example."""

    def __init__(self, name: str, example: str, **kwargs: Any) -> None:
        super().__init__(name, context_settings=HELP, **kwargs)
        self.example = example
        self.params.append(
            click.Option(["--json"], is_flag=True, help="Answer with one JSON object.")
        )

    def invoke(self, ctx: click.Context) -> Any:
        ctx.obj.as_json = ctx.params.pop("json")
        return super().invoke(ctx)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\nExample:\n  {self.example}\n")


class TakesText(Command):
    """A word is an option only if it is exactly one: `- fix this` and `-not` are text."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = {n: p for p in self.get_params(ctx) if isinstance(p, click.Option) for n in p.opts}
        options: list[str] = []
        text: list[str] = []
        rest = iter(args)
        for word in rest:
            option = known.get(word.partition("=")[0])
            if word == "--":
                text += rest
            elif option and word in known:
                options += [word] if option.is_flag else [word, next(rest, "")]
            elif option and not option.is_flag:
                options.append(word)
            elif word.startswith("--") and word[2:].replace("-", "").isalpha():
                options.append(word)  # a mistyped option, which is better refused than sent
            else:
                text.append(word)
        return super().parse_args(ctx, [*options, "--", *text])


def command(
    example: str, name: str | None = None, cls: type[Command] = Command
) -> Callable[[Callable[..., Answer]], Command]:
    return click.command(name, cls=cls, example=example)


def group(name: str, summary: str, *commands: Command) -> click.Group:
    epilog = f"\b\nExample:\n  {commands[0].example}"
    return click.Group(name, commands, help=summary, epilog=epilog, context_settings=HELP)


class Menu(click.Group):
    """A group whose commands, each given as `module:name`, load only when they are called."""

    def __init__(self, name: str, summary: str, /, example: str, **locations: str) -> None:
        epilog = f"\b\nExample:\n  {example}"
        super().__init__(name, help=summary, epilog=epilog, context_settings=HELP)
        self.locations = {key.replace("_", "-"): value for key, value in locations.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.locations)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load(self.locations[cmd_name]) if cmd_name in self.locations else None


def load(location: str) -> click.Command:
    """The command at `module:name`."""
    module, _, name = location.partition(":")
    found: click.Command = getattr(import_module(module), name)
    return found


def seconds(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float:
    """The callback of a duration option. A bare number is seconds; no value is for ever."""
    if text is None:
        return float("inf")
    try:
        return words.parse_duration(f"{text}s" if text[-1:].isdigit() else text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def say(text: str) -> None:
    """Tell the caller at once, whoever that is, and not only at the end."""
    print(words.one_line(text), file=sys.stderr, flush=True)


def progress(text: str) -> None:
    """Tell a person at a terminal what the wait is for."""
    if sys.stderr.isatty():
        click.secho(f"{words.one_line(text)}…", dim=True, err=True)


def wants_json() -> bool:
    return bool(click.get_current_context().obj.as_json)


class _Output:
    def __init__(self, arguments: list[str]) -> None:
        # A first guess, which stands only if the arguments turn out not to parse.
        self.as_json = "--json" in arguments

    def show(self, answer: Answer) -> None:
        self._tell(answer.notes)
        if self.as_json:
            self._json(answer, answer.data)
        elif answer.text:
            print(answer.text)

    def fail(self, failure: Failure) -> None:
        if self.as_json:
            self._tell(failure.notes)
            reason = str(failure).encode(errors="replace").decode()
            self._json(failure, failure.data | {"reason": reason})
        else:
            self._tell([failure.headline, *failure.notes])

    def _tell(self, lines: list[str]) -> None:
        for line in lines:
            print(words.printable(line), file=sys.stderr)

    def _json(self, outcome: Answer | Failure, data: dict[str, object]) -> None:
        whole = {"verdict": outcome.verdict.word} | data | {"notes": outcome.notes}
        sys.stdout.buffer.write(msgspec.json.encode(whole, enc_hook=str) + b"\n")


def completion_variable(name: str) -> str:
    return f"_{name}_COMPLETE".replace("-", "_").upper()


def run(entry: click.Command, name: str, arguments: list[str]) -> int:
    if completion_variable(name) in os.environ:
        entry.main(prog_name=name)
    output = _Output(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with entry.make_context(name, arguments, obj=output) as context:
            answer: Answer = entry.invoke(context)
        with suppress(BrokenPipeError):
            output.show(answer)
        return answer.verdict
    except click.exceptions.Exit as done:
        return done.exit_code
    except (Exception, KeyboardInterrupt) as error:
        failure = _as_failure(error, name)
        output.fail(failure)
        return failure.verdict


def _as_failure(error: BaseException, name: str) -> Failure:
    match error:
        case Failure():
            return error
        case click.exceptions.NoArgsIsHelpError():
            return WrongUsage(f"a command is needed\n\n{error.format_message()}")
        case click.UsageError():
            called = error.ctx.command_path if error.ctx else name
            # A token that was put in the wrong place is not repeated.
            return WrongUsage(f"{scrub.redact(error.format_message())} See {called} --help")
        case KeyboardInterrupt() | BrokenPipeError():
            return Interrupted("before it had an answer")
    import traceback

    from fleettools.core import log

    log.log("crash", f"{name}: {''.join(traceback.format_exception(error))}")
    return CouldNotLook(f"{name} crashed: {error!r}; the trace is in {log.path_of('crash')}")
