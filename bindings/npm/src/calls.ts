// The package's functions. Each gives the bytes that the `spirel` command would write, or throws a SpirelError.

import { type Binary, call, decoder, encoder } from "./engine.js";

export interface RuleOptions {
  /** Such as `vulkan1.3`. */
  targetEnv?: string;
  /** Flags as the command spells them. */
  flags?: readonly string[];
}

/** Validates and optimizes a module. `flags` are the passes and options of `spirel opt`; `-O` by default. */
export function optimize(module: Binary, { targetEnv, flags = ["-O"] }: RuleOptions = {}): Uint8Array<ArrayBuffer> {
  return call({ optimize: { target_env: targetEnv ?? null, flags } }, [module]);
}

/** Freezes specialization constants, by `SpecId`, and optimizes. A string is a literal as in assembly. */
export function specialize(
  module: Binary,
  values: Readonly<Record<number, boolean | number | bigint | string>>,
  { targetEnv, flags = ["-O"] }: RuleOptions = {},
): Uint8Array<ArrayBuffer> {
  // JSON has neither of these.
  const spelt = (value: unknown) => (typeof value === "bigint" ? `${value}` : Object.is(value, -0) ? "-0" : value);
  const constants = Object.fromEntries(Object.entries(values).map(([id, value]) => [id, spelt(value)]));
  return call({ optimize: { target_env: targetEnv ?? null, flags, constants } }, [module]);
}

/** Throws unless the module is valid. `flags` relax or limit the rules, as in `spirel val`. */
export function validate(module: Binary, { targetEnv, flags = [] }: RuleOptions = {}): void {
  call({ validate: { target_env: targetEnv ?? null, flags } }, [module]);
}

export interface AssembleOptions {
  targetEnv?: string;
  preserveNumericIds?: boolean;
}

/** Assembles text. Only its syntax is checked. */
export function assemble(text: string | Binary, options: AssembleOptions = {}): Uint8Array<ArrayBuffer> {
  const request = { target_env: options.targetEnv ?? null, preserve_numeric_ids: options.preserveNumericIds ?? false };
  return call({ assemble: request }, [typeof text === "string" ? encoder.encode(text) : text]);
}

/** The first three are on by default. */
export interface DisassembleOptions {
  header?: boolean;
  indent?: boolean;
  friendlyNames?: boolean;
  nestedIndent?: boolean;
  reorderBlocks?: boolean;
  offsets?: boolean;
  comments?: boolean;
}

/** The module's listing. Bytes in its strings that are not UTF-8 are replaced. */
export function disassemble(module: Binary, options: DisassembleOptions = {}): string {
  const request = {
    header: options.header ?? true,
    indent: options.indent ?? true,
    friendly_names: options.friendlyNames ?? true,
    nested_indent: options.nestedIndent ?? false,
    reorder_blocks: options.reorderBlocks ?? false,
    offsets: options.offsets ?? false,
    comments: options.comments ?? false,
  };
  return decoder.decode(call({ disassemble: request }, [module]));
}

/** The flags of `spirel link`. */
export interface LinkOptions {
  createLibrary?: boolean;
  allowPartialLinkage?: boolean;
  allowPointerMismatch?: boolean;
  useHighestVersion?: boolean;
}

/** Links modules into one. */
export function link(modules: readonly Binary[], options: LinkOptions = {}): Uint8Array<ArrayBuffer> {
  const request = {
    create_library: options.createLibrary ?? false,
    allow_partial_linkage: options.allowPartialLinkage ?? false,
    allow_pointer_mismatch: options.allowPointerMismatch ?? false,
    use_highest_version: options.useHighestVersion ?? false,
  };
  return call({ link: request }, modules);
}

type Facts = Record<string, unknown>;

/** What `spirel reflect --json` prints. */
export interface Reflection extends Facts {
  entry_points: (Facts & { name: string; model: string })[];
}

/** Describes a module's entry points, bindings and constants. */
export function reflect(module: Binary): Reflection {
  return JSON.parse(decoder.decode(call({ reflect: {} }, [module])));
}

export interface RunOptions {
  /** A job file's text or contents. Without one, inputs for `entryPoint` are made up from `seed`. */
  job?: string | object;
  seed?: number;
  entryPoint?: string;
  /** The number of workgroups, or a picture's size. */
  size?: readonly [number, number, number];
  maxSteps?: number;
}

/** What `spirel run --json` prints. */
export interface Outcome extends Facts {
  outputs: (Facts & { name: string; fields: (Facts & { name: string; values: unknown })[] })[];
  steps: number;
}

function runRequest({ job, seed = 0, entryPoint, size, maxSteps }: RunOptions): object {
  const text = typeof job === "object" ? JSON.stringify(job) : job;
  return { job: text, seed, entry_point: entryPoint, size, max_steps: maxSteps };
}

/** Runs a module on the interpreter. */
export function run(module: Binary, options: RunOptions = {}): Outcome {
  return JSON.parse(decoder.decode(call({ run: runRequest(options) }, [module])));
}

/** A fragment shader's picture, as `spirel run --png` draws it: rows of red, green, blue and alpha, for `ImageData`. */
export function draw(
  module: Binary,
  width: number,
  height: number,
  options: Omit<RunOptions, "size"> = {},
): Uint8ClampedArray<ArrayBuffer> {
  return new Uint8ClampedArray(call({ draw: runRequest({ ...options, size: [width, height, 1] }) }, [module]).buffer);
}

/** The flags of `spirel equiv`. `specialize` is on by default. */
export interface EquivOptions {
  seed?: number;
  jobs?: number;
  stepBudget?: number;
  exact?: boolean;
  specialize?: boolean;
}

export interface Comparison {
  verdict: "same" | "different" | "unknown";
  message: string;
  /** The job that shows a difference to `run`. */
  job: string | null;
}

/** Tests on made-up inputs whether `second` computes what `first` does. */
export function equiv(first: Binary, second: Binary, options: EquivOptions = {}): Comparison {
  const { seed = 0, jobs, stepBudget, exact = false, specialize = true } = options;
  const request = { seed, jobs, step_budget: stepBudget, exact, specialize };
  return JSON.parse(decoder.decode(call({ equiv: request }, [first, second])));
}
