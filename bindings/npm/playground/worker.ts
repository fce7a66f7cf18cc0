// Does the playground's work, so that a slow module cannot freeze the page.

import { assemble, disassemble, draw, optimize, reflect } from "../src/calls.js";
import { start } from "../src/engine.js";
import { SpirelError } from "../src/errors.js";
import {
  PICTURE_SIZE,
  type Pictures,
  type Problem,
  type Reply,
  type Result,
  type Stage,
  type Task,
} from "./messages.js";

/** The line of each instruction's opcode. */
function instructionLines(text: string): number[] {
  const lines: number[] = [];
  let line = 1;
  for (const [token] of text.matchAll(/"(?:\\.|[^"\\])*"|;[^\n]*|[^\s";]+|\n/gs)) {
    if (/^Op[A-Z]/.test(token)) lines.push(line);
    line += token.split("\n").length - 1;
  }
  return lines;
}

function stage(bytes: Uint8Array<ArrayBuffer>): Stage {
  const listing = disassemble(bytes);
  return { listing, bytes, instructions: instructionLines(listing).length };
}

function problems(error: unknown, text: string): Problem[] {
  if (!(error instanceof SpirelError)) throw error;
  if (error.kind !== "validation") return [{ line: error.line, message: error.message.replace(/^\d+:\d+: /, "") }];
  const lines = instructionLines(text);
  return error.diagnostics.map(({ instruction, message, vuid }) => ({
    line: (instruction && lines[instruction.index]) ?? null,
    message: vuid ? `${message} (${vuid})` : message,
  }));
}

function work({ input, targetEnv, flags }: Task): Result {
  let before: Stage | undefined;
  try {
    before = stage(typeof input === "string" ? assemble(input, { targetEnv }) : input.slice());
    const begun = performance.now();
    const optimized = optimize(before.bytes, { targetEnv, flags });
    const milliseconds = performance.now() - begun;
    return { before, after: stage(optimized), milliseconds, problems: [] };
  } catch (error) {
    return { before, problems: problems(error, typeof input === "string" ? input : (before?.listing ?? "")) };
  }
}

function pictures({ before, after }: Result): Pictures {
  if (!before || !after) return "";
  try {
    const entryPoint = reflect(before.bytes).entry_points.find((entry) => entry.model === "Fragment")?.name;
    if (entryPoint === undefined) return "Only a fragment shader has a picture.";
    return [before, after].map(({ bytes }) => draw(bytes, PICTURE_SIZE, PICTURE_SIZE, { entryPoint }));
  } catch (error) {
    return `No picture: ${error instanceof Error ? error.message : error}`;
  }
}

const reply = (message: Reply) => postMessage(message);
let started: Promise<void> | undefined;

// The first message is the WebAssembly module.
self.onmessage = async ({ data }: MessageEvent<Task | Uint8Array<ArrayBuffer>>) => {
  if (data instanceof Uint8Array) {
    started = start(data);
    return;
  }
  await started;
  const result = work(data);
  reply({ result });
  reply({ pictures: pictures(result) });
};
