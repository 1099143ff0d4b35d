// The cohort that a link pins. Nothing in a briefing is used before all of these checks pass.
import { sha256 } from "@noble/hashes/sha2.js";
import { fromBase64, toHex } from "./bytes.js";
import { Certificate } from "./certificates.js";
import { checking, trust } from "./errors.js";
import { DIGEST_BYTES } from "./link.js";
import {
  checkDocument,
  checkSignature,
  type Signature,
  type SignedDocument,
  signedBytes,
} from "./signing.js";
import { type Explanation, type Notice, noticeVersion, type Terms } from "./terms.js";

interface Briefing extends SignedDocument {
  signed_cohort: string;
  countersignature: Signature;
  cohort_id: string;
  regulator_root: string;
  call_key: string;
  explanation?: Explanation | null;
}

interface Countersigned {
  format: string;
  proposal: { terms: Terms; regulator: string; modeler: string };
  modeler_root: string;
  share_key: string;
}

export interface Cohort {
  id: Uint8Array;
  terms: Terms;
  /** Null if a daemon of an earlier release sent the briefing. */
  notice: Notice | null;
  noticeVersion: string;
  regulator: Certificate;
  modeler: Certificate;
  shareKey: Uint8Array;
  callKey: Uint8Array;
}

export function readBriefing(text: string, digest: Uint8Array): Promise<Cohort> {
  return checking(async () => {
    const briefing: Briefing = JSON.parse(text);
    const signed = signedBytes(briefing.signed_cohort);
    const found = sha256(signed).subarray(0, DIGEST_BYTES);
    trust(toHex(found) === toHex(digest), "These are not the terms that the link names.");

    const cohort: Countersigned = JSON.parse(briefing.signed_cohort);
    const { terms, ...named } = cohort.proposal;
    const regulator = new Certificate(fromBase64(briefing.regulator_root));
    const modeler = new Certificate(fromBase64(cohort.modeler_root));
    trust(cohort.format === "blindfair.cohort", "The link names no cohort.");
    trust(regulator.fingerprint === named.regulator, "This is not the cohort's regulator.");
    trust(modeler.fingerprint === named.modeler, "This is not the cohort's modeler.");
    // So the key for the modeler's share is the modeler's own, whoever made the link.
    await checkSignature(signed, briefing.countersignature, modeler, "modeler");
    await checkDocument(briefing, "briefing", regulator);
    // Only terms of an earlier release lack one, so only there is it the regulator's word alone.
    const explanation = terms.explanation ?? briefing.explanation;

    return {
      id: fromBase64(briefing.cohort_id),
      terms,
      notice: explanation ? { ...explanation, text: terms.notice } : null,
      noticeVersion: noticeVersion(terms),
      regulator,
      modeler,
      shareKey: fromBase64(cohort.share_key),
      callKey: fromBase64(briefing.call_key),
    };
  });
}
