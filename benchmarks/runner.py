"""A runner whose function takes no time."""

from oncely_client import Runner

runner = Runner()


@runner.tool("notes.add")
def add(text: str) -> dict[str, str]:
    return {"text": text}


runner.serve()
