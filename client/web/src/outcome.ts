// What the regulator signed about a receipt.
import type { Certificate } from "./certificates.js";
import { checking } from "./errors.js";
import { checkDocument, type SignedDocument } from "./signing.js";

const SOUND_RESULTS = ["matches", "counted", "not-audited"];
const SOUND_FINDINGS = ["counted", "not-in-cohort"];

interface Decision {
  subject: string;
  date: string;
}

interface Findings extends SignedDocument {
  result: string;
  summary: string;
  audits?: { result: string }[];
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
    const { result, summary, audits = [] } = signed;
    const { subject, date } = isOutside ? signed.receipt : signed;
    const { features, remarks } = isOutside ? { features: {}, remarks: {} } : signed;
    const sound =
      SOUND_RESULTS.includes(result) && audits.every((one) => SOUND_FINDINGS.includes(one.result));
    return { subject, date, result, summary, sound, features, remarks, json };
  });
}
