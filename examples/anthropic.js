// Claude drives a desktop:  node examples/anthropic.js URL TASK [VERSION]
// Set ANTHROPIC_API_KEY. VERSION is a tool's type, such as browser_toolset_20260801.
import Anthropic from "@anthropic-ai/sdk";
import { Mayfly } from "mayfly";

const MAX_TURNS = 50;
const [url, task, version] = process.argv.slice(2);
if (!task) throw new Error("give a URL and a task");

const model = process.env.MODEL ?? "claude-sonnet-5-5";
const claude = new Anthropic();
const session = await new Mayfly().open({ url });

try {
  console.error(`Watch and approve at ${session.opened.review_url}`);
  const { tools, betas } = await session.tools("anthropic", { version });
  /** @type {Anthropic.Beta.BetaMessageParam[]} */
  const history = [{ role: "user", content: task }];

  for (let turn = 1; ; turn++) {
    const { content } = await claude.beta.messages.create({
      model,
      max_tokens: 4096,
      tools,
      messages: history,
      betas: betas.length > 0 ? betas : undefined,
    });
    for (const block of content) if (block.type === "text") console.log(block.text);

    const { results, messages } = await session.runCalls("anthropic", content);
    if (results.length === 0) break;
    if (turn === MAX_TURNS) throw new Error(`not finished after ${turn} turns`);
    history.push(
      { role: "assistant", content },
      { role: "user", content: [...results, ...messages] },
    );
  }
} finally {
  await session.close();
}
