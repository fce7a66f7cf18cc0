// What the page and its worker tell each other.

export interface Task {
  /** Assembly, or a dropped binary. */
  input: string | Uint8Array;
  targetEnv: string | undefined;
  flags: string[];
}

export interface Problem {
  /** In the assembly, from 1. */
  line: number | null;
  message: string;
}

export interface Stage {
  listing: string;
  bytes: Uint8Array<ArrayBuffer>;
  instructions: number;
}

export interface Result {
  before?: Stage;
  after?: Stage;
  milliseconds?: number;
  problems: Problem[];
}

/** The pixels before and after, or why there are none. */
export type Pictures = Uint8ClampedArray<ArrayBuffer>[] | string;

/** A task gets a result, and then its pictures, which take longer. */
export type Reply = { result: Result } | { pictures: Pictures };

export const PICTURE_SIZE = 160;
