/** One finding of the validator. */
export interface Diagnostic {
  severity: "error" | "warning";
  rule: string;
  vuid: string | null;
  message: string;
  /** Its position among the module's instructions and words, from 0, and its assembly. */
  instruction: { index: number; word: number; text: string } | null;
  /** The place in the shader, from 1, where the module records it. */
  source: { file: string; line: number; column: number; text: string | null } | null;
}

export interface Failure {
  /** A wrong argument, text that does not assemble, a malformed or invalid input, or anything else. */
  kind: "usage" | "assembly" | "validation" | "job";
  message: string;
  diagnostics: Diagnostic[];
  /** Where the assembly is wrong, from 1. */
  line: number | null;
  column: number | null;
}

/** What every call throws if its job fails. */
export class SpirelError extends Error implements Failure {
  override readonly name = "SpirelError";
  readonly kind: Failure["kind"];
  readonly diagnostics: Diagnostic[];
  readonly line: number | null;
  readonly column: number | null;

  constructor(failure: Failure, options?: ErrorOptions) {
    super(failure.message, options);
    this.kind = failure.kind;
    this.diagnostics = failure.diagnostics;
    this.line = failure.line;
    this.column = failure.column;
  }
}
