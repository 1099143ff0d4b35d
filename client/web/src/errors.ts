export type Reason =
  | "broken-link" // cut off, or no link at all
  | "wrong-link" // the regulator knows no such cohort or person
  | "input" // an answer, a purpose or a receipt cannot be used
  | "refused" // the regulator declined, and its message says why
  | "busy"
  | "offline" // no reply came, so the call may or may not have been carried out
  | "untrusted"; // a digest or a signature does not check out

/** Act on `reason`. The message is English, and never holds a secret. */
export class BlindfairError extends Error {
  override name = "BlindfairError";
  readonly reason: Reason;

  constructor(reason: Reason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export function trust(condition: boolean, message: string): asserts condition {
  if (!condition) throw new BlindfairError("untrusted", message);
}

/** Runs checks on what a server sent. Whatever cannot even be parsed is untrusted too. */
export async function checking<Result>(checks: () => Promise<Result>): Promise<Result> {
  try {
    return await checks();
  } catch (error) {
    if (error instanceof BlindfairError) throw error;
    throw new BlindfairError("untrusted", "The reply did not come from the regulator.");
  }
}
