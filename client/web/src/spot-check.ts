// What the regulator signed about how monitoring counted a person.
import type { Certificate } from "./certificates.js";
import { checking, trust } from "./errors.js";
import { checkDocument, type SignedDocument } from "./signing.js";

/** For one kind of decision. The times are ISO 8601. */
export interface SpotFinding {
  name: string;
  result: "counted" | "left-out" | "no-answer" | "pending" | "waiting" | "not-monitored" | "lost";
  counted: "accepted" | "refused" | "no decision" | null;
  /** The decisions that were counted lie between these. While waiting, there is only `until`. */
  since: string | null;
  until: string | null;
  /** When the modeler's time to answer ends. */
  due: string | null;
}

export interface SpotCheck {
  findings: SpotFinding[];
  /** The signed file, which verifies offline. */
  json: string;
}

export function readSpotCheck(
  json: string,
  regulator: Certificate,
  person: string,
): Promise<SpotCheck> {
  return checking(async () => {
    const signed: SignedDocument & { person: string; findings: SpotFinding[] } = JSON.parse(json);
    await checkDocument(signed, "spot-check", regulator);
    trust(signed.person === person, "This is about someone else.");
    return { findings: signed.findings, json: json.trimEnd() };
  });
}
