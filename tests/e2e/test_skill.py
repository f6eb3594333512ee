"""The skill file's commands, run as they are written."""

import re
import shlex

from harness import ROOT
from harness.cli import Cli

PAGE = """<form action=/done><input name=email aria-label=Email><button>Save</button></form>"""


def test_the_skills_commands_do_a_task(daemon, site, tmp_path):
    site.pages.update({"/": PAGE, "/done": "Saved", "/cart": "Cart"})
    cli = Cli(tmp_path, MAYFLY_STATE_DIR=daemon.state)
    skill = (ROOT / "clients/cli/skill/SKILL.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", skill, re.S)).replace("\\\n", "")
    for line in script.replace("localhost:3000", site.url.rstrip("/")).splitlines():
        _, *words = shlex.split(line, comments=True)
        said = cli.ok(*words)
        if words[0] == "open":
            cli = cli.but(MAYFLY_SESSION=said.strip())
    assert site.wait_for("/done").path == "/done?email=ada%40example.com"
    assert (tmp_path / "cart.png").read_bytes().startswith(b"\x89PNG")
