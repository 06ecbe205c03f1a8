/** What is judged, and how. With no `domain` and `task`, sidesign's rules decide. */
export interface GuardOptions {
  domain?: string;
  /** What the tool is for: 16 to 991 characters, and at least 3 words. */
  task?: string;
  /** Achromat's name for the tool. For `guard` it is the function's name by default. */
  tool?: string;
  /** JSON pointers to the values that must not leave. */
  private?: readonly string[];
  /** Lets a BLOCK pair with a later ALLOW into a lesson, which Achromat may publish. */
  teach?: boolean;
  /** sidesign's address: by default an open sandbox, a proxy started with rules, ACHROMAT_BASE_URL, or else http://127.0.0.1:8642. */
  url?: string;
}

export interface Decision {
  /** Whether the call may run. */
  allowed: boolean;
  decision: "allow" | "block" | "unavailable";
  /** For a model or a person. */
  message: string;
  /** Such as POLICY. From rules: UNCHECKED or OBSERVED if the call may run, and RULE or ASK if not. */
  code?: string;
  /** With the code OBSERVED, the decision that was not enforced. */
  would?: "allow" | "block" | "unavailable";
  directive?: string;
  receipt_id?: string;
  retry_after?: number;
  /** Pointers to the values that Achromat was not shown. */
  masked?: string[];
  /** A hint. Its values are a stranger's: never put them into a call. */
  lesson?: Record<string, unknown>;
}

/** The function has not run, and the same call would be blocked again. */
export class Blocked extends Error {
  decision: Decision;
}

/** The function has not run, for want of a verdict. It can be tried again. */
export class Unavailable extends Error {
  decision: Decision;
}

/** Asks whether a call may run. No answer is the decision "unavailable", and a malformed check is a TypeError. */
export function check(call: GuardOptions & { tool: string; arguments: object; signal?: AbortSignal }): Promise<Decision>;

/**
 * Lets a function run only if sidesign allows its first parameter, which is the object of the tool's arguments.
 * It gets a copy of what was judged. Further parameters are not judged, so a function may declare them only with `context`.
 * An async generator function stays one, and is checked when its first value is asked for.
 */
export function guard<Args extends [object?, ...unknown[]], Result>(
  options: GuardOptions & { context?: boolean },
  tool: (...args: Args) => Result,
): (...args: Args) => 0 extends 1 & Result ? Promise<Result> : [Result] extends [AsyncGenerator] ? Result : Promise<Awaited<Result>>;

/**
 * Returns a copy of an AI SDK tool set, each call of which sidesign's rules decide. A tool with no `execute` is a TypeError.
 * A stopped call's output is a string that says why, whatever the tool's own output is. A tool with `outputSchema` or
 * `toModelOutput` throws `Blocked` or `Unavailable` instead, which the AI SDK passes to the model.
 */
export function guardTools<Tools extends Record<string, object>>(tools: Tools, options?: { url?: string }): Tools;

/** A rules file, or several in order. */
export type Rules = string | URL | readonly (string | URL)[];

export type Environment = Record<string, string | undefined>;

/** An HTTP reply, of any status. */
export interface Reply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: string;
  // biome-ignore lint/suspicious/noExplicitAny: as JSON.parse gives it
  json(): any;
}

/** A running proxy. It ends with `stop`, with an `await using` block, or with this process. */
export interface Proxy {
  /** The base URL for Achromat. */
  url: string;
  aigentUrl: string;
  mcpUrl: string;
  /** The whole environment for an agent's process. */
  env: Environment;
  /** POSTs the body as JSON, or GETs if there is none. */
  request(path: string, body?: object): Promise<Reply>;
  stop(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

export type Route = "recall" | "calibrate" | "next_lesson";

/** A call that reached the sandbox. Its status is 0 for a reset connection. */
export interface Call {
  route: Route;
  request: unknown;
  status: number;
}

/** A proxy with the offline services behind it. The fields are those of the sandbox's control routes. */
export interface Sandbox extends Proxy {
  /** Forgets lessons, rules, faults and calls, and all that the proxy has learned. */
  reset(): Promise<void>;
  /** Adds an approved lesson, and returns its id. */
  addLesson(lesson: {
    domain: string;
    tool: string;
    task_description: string;
    compliant_arguments: object;
    steering_directive?: string;
    paraphrases?: readonly string[];
  }): Promise<string>;
  /** Has calibrate say BLOCK when the value at each JSON pointer equals, matches or is above the given one. */
  addRule(rule: {
    domain: string;
    tool: string;
    steering_directive: string;
    when?: Record<string, unknown>;
    matches?: Record<string, string>;
    above?: Record<string, number>;
  }): Promise<void>;
  /** Has the route's next calls fail, or be slow, or both. */
  addFault(route: Route, fault?: string, options?: { delay_ms?: number; times?: number; retry_after?: number }): Promise<void>;
  /** The calls since the last reset, oldest first. */
  calls(route?: Route): Promise<Call[]>;
}

/**
 * Runs a proxy to the real services on a free port, with your keys. A first start registers an identity.
 * With `rules`, this process's guarded calls and checks go to it, unless they name a `url` or a sandbox is open.
 */
export function start(options?: { rules?: Rules; settings?: Environment }): Promise<Proxy>;

/** Runs an offline sandbox with throwaway keys. Until it stops, `process.env` leads to it. */
export function sandbox(options?: { rules?: Rules; quotas?: boolean; settings?: Environment }): Promise<Sandbox>;

/** The path of the program that was installed with this module. */
export function program(): string;
