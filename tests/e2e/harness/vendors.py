"""Calls as each vendor's models write them, and ways to read the results."""

import base64
import io
import itertools
import json

from PIL import Image

numbers = itertools.count()


def computer(action, **fields):
    return {
        "type": "tool_use",
        "id": f"toolu_{next(numbers)}",
        "name": "computer",
        "input": {"action": action, **fields},
    }


def member(name, toolset="computer", **fields):
    return {
        "type": "tool_use",
        "id": f"toolu_{next(numbers)}",
        "name": name,
        "toolset_name": toolset,
        "input": fields,
    }


def browser(name, **fields):
    return member(name, "browser", **fields)


def openai_call(*actions, **fields):
    number = next(numbers)
    return {
        "type": "computer_call",
        "id": f"cu_{number}",
        "call_id": f"call_{number}",
        "status": "completed",
        **({"actions": actions} if actions else {}),
        **fields,
    }


def gemini_part(name, **args):
    return {"functionCall": {"name": name, "args": args}}


def gemini_step(name, **arguments):
    return {
        "type": "function_call",
        "id": f"step_{next(numbers)}",
        "name": name,
        "arguments": arguments,
    }


def run(session, vendor, *calls, **options):
    return session.request("POST", f"/{vendor}", {"calls": calls}, **options).ok().json


def answer(connection):
    """The reply to a request that Session.send began."""
    try:
        return json.load(connection.getresponse())
    finally:
        connection.close()


def blocks(result, kind):
    return [block for block in result["content"] if block["type"] == kind]


def text(result):
    return "\n".join(block["text"] for block in blocks(result, "text"))


def decode(data):
    """The picture in base64 or in a data URL."""
    return Image.open(io.BytesIO(base64.b64decode(data.split(",")[-1]))).convert("RGB")


def picture(result):
    [block] = blocks(result, "image")
    return decode(block["source"]["data"])


def find_colour(image, colour):
    """Where a model would say that the one patch of this colour is."""
    masks = [
        band.point(lambda value, want=want: 255 * (abs(value - want) < 40))
        for band, want in zip(image.split(), colour)
    ]
    both = Image.composite(masks[0], masks[1], masks[1])
    left, top, right, bottom = Image.composite(both, masks[2], masks[2]).getbbox()
    return [(left + right) // 2, (top + bottom) // 2]
