// Gemini drives a desktop through Interactions:  node examples/gemini-interactions.js URL TASK
// Set GEMINI_API_KEY.
import { GoogleGenAI } from "@google/genai";
import { Mayfly } from "mayfly";

const MAX_TURNS = 50;
const [url, task] = process.argv.slice(2);
if (!task) throw new Error("give a URL and a task");

const model = process.env.MODEL ?? "gemini-3.5-flash";
const gemini = new GoogleGenAI({ apiVersion: "v1beta" });
const session = await new Mayfly().open({ url });

try {
  console.error(`Watch and approve at ${session.opened.review_url}`);
  const { tools } = await session.tools("gemini", { version: "interactions" });
  let answer = await gemini.interactions.create({ model, tools, input: task });

  for (let turn = 1; ; turn++) {
    if (answer.output_text) console.log(answer.output_text);

    // A call with a safety decision waits here for the reviewer.
    const { results, messages, halted } = await session.runCalls("gemini", answer.steps ?? []);
    if (results.length === 0 && answer.status === "completed") break;
    if (results.length === 0) throw new Error(`the model stopped: ${answer.status}`);
    if (halted?.code.startsWith("safety_")) throw new Error(halted.message);
    if (turn === MAX_TURNS) throw new Error(`not finished after ${turn} turns`);
    answer = await gemini.interactions.create({
      model,
      tools,
      previous_interaction_id: answer.id,
      input: [...results, ...messages],
    });
  }
} finally {
  await session.close();
}
