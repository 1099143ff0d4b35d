// Who came to the receipt's page from their invitation. The fragment says it in hex: the cohort's id,
// the person's handle and the modeler's fingerprint. It holds no token, so it gives no power.
import { hexToBytes } from "@noble/hashes/utils.js";
import { toHex } from "../../src/bytes.js";
import type { User } from "../../src/index.js";
import { handleOf } from "../../src/shares.js";

const FRAGMENT = /^for-([0-9a-f]{32})([0-9a-f]{32})([0-9a-f]{64})$/;

export type IsHolder = (subject: string, modelerFingerprint: string) => boolean;

export function holderLink({ identity, modeler }: User, regulatorUrl: string): string {
  const fragment = `for-${toHex(identity.cohort)}${toHex(identity.handle)}${modeler.fingerprint}`;
  return new URL(`receipt#${fragment}`, regulatorUrl).href;
}

export function readHolder(fragment: string): IsHolder | null {
  const [, cohort, handle, modeler] = FRAGMENT.exec(fragment) ?? [];
  if (!cohort) return null;
  // Two modelers may give the same id to different people.
  return (subject, fingerprint) =>
    fingerprint === modeler && toHex(handleOf(hexToBytes(cohort), subject)) === handle;
}
