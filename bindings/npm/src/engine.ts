// Passes requests to the WebAssembly module that wasm/src/lib.rs makes.

import { SpirelError } from "./errors.js";

/** A module's bytes or words. */
export type Binary = ArrayBufferView | ArrayBuffer;

interface Exports {
  memory: WebAssembly.Memory;
  add_argument(length: number): number;
  call(): number;
  reply_start(): number;
  reply_length(): number;
}

export const encoder = new TextEncoder();
export const decoder = new TextDecoder();
let compiled: WebAssembly.Module;
let running: WebAssembly.Instance | undefined;

export async function start(wasm: BufferSource): Promise<void> {
  ({ module: compiled, instance: running } = await WebAssembly.instantiate(wasm));
}

function bytesOf(data: Binary): Uint8Array {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw new TypeError("a module is a typed array or an ArrayBuffer");
}

/** The memory may move whenever the module runs, and addresses above 2 GiB arrive as negative numbers. */
function view(engine: Exports, start: number, length: number): Uint8Array {
  return new Uint8Array(engine.memory.buffer, start >>> 0, length >>> 0);
}

export function call(request: object, inputs: readonly Binary[]): Uint8Array<ArrayBuffer> {
  const parts = [encoder.encode(JSON.stringify(request)), ...inputs.map(bytesOf)];
  running ??= new WebAssembly.Instance(compiled);
  const engine = running.exports as unknown as Exports;
  let succeeded: number;
  try {
    for (const part of parts) view(engine, engine.add_argument(part.length), part.length).set(part);
    succeeded = engine.call();
  } catch (cause) {
    // A trap leaves the memory in any state, so the next call starts afresh.
    running = undefined;
    const message = "spirel ran out of memory, or has a bug";
    throw new SpirelError({ kind: "job", message, diagnostics: [], line: null, column: null }, { cause });
  }
  const reply = view(engine, engine.reply_start(), engine.reply_length()).slice();
  if (!succeeded) throw new SpirelError(JSON.parse(decoder.decode(reply)));
  return reply;
}
