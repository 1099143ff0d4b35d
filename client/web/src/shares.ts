// Splitting a person's answers between the two parties, in version 2 of the share format.
// blindfair/crypto/shares.py explains it, and tests/vectors/shares.json keeps the two in step.
//
// For each answer bit z, draw a bit m and two keys K0 and K1.
//
//     regulator   z ⊕ m, K0, K1
//     modeler     m, K_m, H(K_{1−m})     sealed to the modeler, and signed by the one-time key
import { ed25519 } from "@noble/curves/ed25519.js";
import { blake2b } from "@noble/hashes/blake2.js";
import { randomBytes } from "@noble/hashes/utils.js";
import { concat, utf8 } from "./bytes.js";
import { seal } from "./hpke.js";

const KEY_BYTES = 16;
const HASH_BYTES = 32;
const PERSONALIZATION_BYTES = 16;

export interface Upload {
  cohort: Uint8Array;
  handle: Uint8Array;
  shareKey: Uint8Array;
  answerBits: readonly number[];
  purposes: number;
}

export interface Shares {
  regulatorShare: Uint8Array;
  sealedShare: Uint8Array;
}

export function split(upload: Upload): Promise<Shares> {
  const random = randomBytes(upload.answerBits.length * (1 + 2 * KEY_BYTES));
  return splitWith(upload, random, randomBytes(32));
}

/** For the vectors. The package does not export it. */
export async function splitWith(
  { cohort, handle, shareKey, answerBits, purposes }: Upload,
  random: Uint8Array,
  seed: Uint8Array,
): Promise<Shares> {
  const masks = random.slice(0, answerBits.length).map((byte) => byte & 1);
  const keys = random.slice(answerBits.length);
  const masked = masks.map((m, bit) => m ^ (answerBits[bit] ?? 0));

  const key = (bit: number, value: number) =>
    keys.slice((2 * bit + value) * KEY_BYTES, (2 * bit + value + 1) * KEY_BYTES);
  const keyHash = (bit: number, value: number) => hash("share key", handle, key(bit, value));
  const hashes = answerBits.flatMap((_, bit) => [keyHash(bit, 0), keyHash(bit, 1)]);
  const fingerprint = hash("fingerprint", handle, concat(Uint8Array.of(purposes), ...hashes));

  const held = Array.from(masks, (m, bit) => key(bit, m));
  const lacked = Array.from(masks, (m, bit) => keyHash(bit, 1 - m));
  const plain = concat(Uint8Array.of(purposes), masks, ...held, ...lacked);
  const info = concat(utf8("blindfair share 2"), cohort, handle, fingerprint);
  const { ciphertext } = await seal(ed25519.utils.toMontgomerySecret(seed), shareKey, info, plain);
  const signature = ed25519.sign(concat(info, ciphertext), seed);
  return {
    regulatorShare: concat(masked, keys),
    sealedShare: concat(ed25519.getPublicKey(seed), fingerprint, ciphertext, signature),
  };
}

/** What the daemons store in place of a subject id. */
export function handleOf(cohort: Uint8Array, subject: string): Uint8Array {
  return hash("subject", cohort, utf8(subject), KEY_BYTES);
}

function hash(use: string, salt: Uint8Array, content: Uint8Array, dkLen = HASH_BYTES): Uint8Array {
  const personalization = utf8(use.padEnd(PERSONALIZATION_BYTES, "\0"));
  return blake2b(content, { dkLen, salt, personalization });
}
