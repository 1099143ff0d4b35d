// The sender's side of HPKE (RFC 9180) in base mode, with X25519, HKDF-SHA256 and AES-128-GCM.
// It is spelled out because a share's one-time key must also sign, which HPKE libraries rule out.
import { x25519 } from "@noble/curves/ed25519.js";
import { expand, extract } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { buffer, concat, utf8 } from "./bytes.js";

const KEM = utf8("HPKE-v1KEM\x00\x20");
const SUITE = utf8("HPKE-v1HPKE\x00\x20\x00\x01\x00\x01");
const BASE_MODE = Uint8Array.of(0);
const EMPTY = new Uint8Array();
export const KEY_BYTES = 16;
export const NONCE_BYTES = 12;

/** `secret` is a one-time X25519 key. Its public half is the encapsulated key. */
export async function seal(
  secret: Uint8Array,
  recipient: Uint8Array,
  info: Uint8Array,
  plain: Uint8Array,
): Promise<{ encapsulated: Uint8Array; ciphertext: Uint8Array }> {
  const encapsulated = x25519.getPublicKey(secret);
  const agreed = labeledExtract(KEM, EMPTY, "eae_prk", x25519.getSharedSecret(secret, recipient));
  const shared = labeledExpand(KEM, agreed, "shared_secret", concat(encapsulated, recipient), 32);
  const context = concat(
    BASE_MODE,
    labeledExtract(SUITE, EMPTY, "psk_id_hash", EMPTY),
    labeledExtract(SUITE, EMPTY, "info_hash", info),
  );
  const scheduled = labeledExtract(SUITE, shared, "secret", EMPTY);
  const key = labeledExpand(SUITE, scheduled, "key", context, KEY_BYTES);
  const nonce = labeledExpand(SUITE, scheduled, "base_nonce", context, NONCE_BYTES);
  return { encapsulated, ciphertext: await aesGcm("encrypt", key, nonce, plain) };
}

export async function aesGcm(
  way: "encrypt" | "decrypt",
  key: Uint8Array,
  nonce: Uint8Array,
  data: Uint8Array,
): Promise<Uint8Array> {
  const imported = await crypto.subtle.importKey("raw", buffer(key), "AES-GCM", false, [way]);
  const algorithm = { name: "AES-GCM", iv: buffer(nonce) };
  return new Uint8Array(await crypto.subtle[way](algorithm, imported, buffer(data)));
}

function labeledExtract(suite: Uint8Array, salt: Uint8Array, label: string, input: Uint8Array) {
  return extract(sha256, concat(suite, utf8(label), input), salt);
}

function labeledExpand(
  suite: Uint8Array,
  key: Uint8Array,
  label: string,
  info: Uint8Array,
  length: number,
) {
  return expand(sha256, key, concat(Uint8Array.of(0, length), suite, utf8(label), info), length);
}
