// Gemini drives a desktop through generateContent:  node examples/gemini.js URL TASK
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
  const { tools } = await session.tools("gemini");
  /** @type {import("@google/genai").Content[]} */
  const contents = [{ role: "user", parts: [{ text: task }] }];

  for (let turn = 1; ; turn++) {
    const response = await gemini.models.generateContent({ model, contents, config: { tools } });
    const { content, finishReason } = response.candidates?.[0] ?? {};
    // A call that the API could not parse leaves nothing to run, so the model is asked again.
    if (finishReason === "MALFORMED_FUNCTION_CALL" && turn < MAX_TURNS) continue;
    if (!content?.parts || (finishReason && finishReason !== "STOP")) {
      throw new Error(`the model stopped: ${finishReason ?? response.promptFeedback?.blockReason}`);
    }
    const { parts } = content;
    for (const part of parts) if (part.text) console.log(part.text);

    // A call with a safety decision waits here for the reviewer.
    const { results, messages, halted } = await session.runCalls("gemini", parts);
    if (results.length === 0) break;
    if (halted?.code.startsWith("safety_")) throw new Error(halted.message);
    if (turn === MAX_TURNS) throw new Error(`not finished after ${turn} turns`);
    contents.push({ role: "model", parts }, { role: "user", parts: [...results, ...messages] });
  }
} finally {
  await session.close();
}
