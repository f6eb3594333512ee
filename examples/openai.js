// An OpenAI model drives a desktop:  node examples/openai.js URL TASK [VERSION]
// Set OPENAI_API_KEY. VERSION is computer or, with a MODEL to match, computer_use_preview.
import { Mayfly } from "mayfly";
import OpenAI from "openai";

const MAX_TURNS = 50;
const [url, task, version] = process.argv.slice(2);
if (!task) throw new Error("give a URL and a task");

const model = process.env.MODEL ?? "gpt-5.4";
const openai = new OpenAI();
const session = await new Mayfly().open({ url });

try {
  console.error(`Watch and approve at ${session.opened.review_url}`);
  const { tools } = await session.tools("openai", { version });
  /** @type {OpenAI.Responses.ResponseCreateParamsNonStreaming} */
  const request = { model, tools, truncation: "auto", input: task };

  for (let turn = 1; ; turn++) {
    const response = await openai.responses.create(request);
    if (response.output_text) console.log(response.output_text);

    // A call with a safety check waits here for the reviewer.
    const { results, messages, halted } = await session.runCalls("openai", response.output);
    if (results.length === 0) break;
    // The API does not go on past a check that was not acknowledged.
    if (halted?.code.startsWith("safety_")) throw new Error(halted.message);
    if (turn === MAX_TURNS) throw new Error(`not finished after ${turn} turns`);
    request.previous_response_id = response.id;
    request.input = [...results, ...messages];
  }
} finally {
  await session.close();
}
