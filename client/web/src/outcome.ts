// What the regulator signed about a receipt.
import type { Certificate } from "./certificates.js";
import { checking } from "./errors.js";
import { checkDocument, type SignedDocument } from "./signing.js";

const SOUND_RESULTS = ["matches", "counted", "not-audited"];
const SOUND_FINDINGS = ["counted", "over-budget", "not-in-cohort", "erased", "not-on-record"];
const UNDECIDED = ["pending", "cannot-check"];

/** Both are null if the modeler signed a receipt that cannot be read. */
interface Decision {
  subject: string | null;
  date: string | null;
}

export interface Unanswered {
  /** "unreachable", "unable" or "queued"; "invalid" or "suspended" after a failed check. */
  cause: string;
  /** When the modeler's time to answer ends. */
  due: string;
}

interface Judged {
  result: string;
  unanswered?: Unanswered | null;
}

/** How one audit counted the decision. */
export interface Finding extends Judged {
  issued: string;
  other_decisions: number;
  /** The audit's limit of decisions for one person, if that could be why it left this one out. */
  limit?: number | null;
}

interface Findings extends SignedDocument, Judged {
  certificate?: string | null;
  summary: string;
  audits?: Finding[];
  revoked?: string | null;
}

interface ModelOutcome extends Findings, Decision {
  format: "blindfair.outcome";
  features: Record<string, string>;
  remarks: Record<string, string>;
}

/** Of a decision that no certified model made. Only audits can speak of it. */
interface OutsideOutcome extends Findings {
  format: "blindfair.outside-outcome";
  receipt: Decision;
}

export interface Outcome extends Decision {
  result: string;
  /** The regulator's words, in English. */
  summary: string;
  /** The decision checks out, and no audit that should have counted it failed to. */
  sound: boolean;
  /** Something did not match, or went unanswered for too long. A `limit` may excuse a finding. */
  faulty: boolean;
  audits: Finding[];
  /** The certificate's id, if the regulator knows it. */
  certificate: string | null;
  /** What the regulator is still waiting for. Challenge the receipt again later. */
  pending: Unanswered | null;
  /** When the certificate was revoked, if it was. */
  revoked: string | null;
  features: Record<string, string>;
  remarks: Record<string, string>;
  /** The signed file, which verifies offline. */
  json: string;
}

export function readOutcome(json: string, regulator: Certificate): Promise<Outcome> {
  return checking(async () => {
    const signed: ModelOutcome | OutsideOutcome = JSON.parse(json);
    const isOutside = signed.format === "blindfair.outside-outcome";
    await checkDocument(signed, isOutside ? "outside-outcome" : "outcome", regulator);
    const { result, summary, audits = [], revoked = null, certificate = null } = signed;
    const { subject, date } = isOutside ? signed.receipt : signed;
    const { features, remarks } = isOutside ? { features: {}, remarks: {} } : signed;
    const doubts: (Judged | Finding)[] = audits.filter(
      (one) => !SOUND_FINDINGS.includes(one.result),
    );
    const sumsUp = isOutside && doubts.length > 0; // then the result says no more than they do
    if (!SOUND_RESULTS.includes(result) && !sumsUp) doubts.unshift(signed);
    const sound = doubts.length === 0;
    const faulty = doubts.some(
      (one) => !UNDECIDED.includes(one.result) && !("limit" in one && one.limit),
    );
    const waiting = doubts.find((one) => one.result === "pending" && one.unanswered);
    const judged = {
      result,
      summary,
      sound,
      faulty,
      audits,
      certificate,
      pending: waiting?.unanswered ?? null,
      revoked,
    };
    return { subject, date, ...judged, features, remarks, json };
  });
}
