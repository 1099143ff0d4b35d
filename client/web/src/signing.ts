// Checking signed documents, as blindfair/documents/signing.py writes them.
import { ed25519 } from "@noble/curves/ed25519.js";
import { concat, fromBase64, utf8 } from "./bytes.js";
import { Certificate } from "./certificates.js";
import { trust } from "./errors.js";

export type Role = "regulator" | "modeler";

export interface Signature {
  signer: string;
  value: string;
}

export interface SignedDocument {
  format: string;
  signature: Signature;
}

export function signedBytes(canonicalText: string): Uint8Array {
  return concat(utf8("blindfair signed document\0"), utf8(canonicalText));
}

export async function checkSignature(
  signed: Uint8Array,
  signature: Signature,
  root: Certificate,
  party: Role,
): Promise<void> {
  const signer = new Certificate(fromBase64(signature.signer));
  const rightRoles = root.role === `${party}-root` && signer.role === `${party}-signer`;
  trust(rightRoles && (await root.issued(signer)), `The ${party} did not sign this.`);
  trust(
    ed25519.verify(fromBase64(signature.value), signed, signer.signingKey, { zip215: false }),
    `This was altered after the ${party} signed it.`,
  );
}

/** Throws unless the regulator signed this very content, as a document of this format. */
export async function checkDocument(
  { signature, ...fields }: SignedDocument,
  format: string,
  regulator: Certificate,
): Promise<void> {
  trust(fields.format === `blindfair.${format}`, `This is no ${format}.`);
  await checkSignature(signedBytes(canonical(fields)), signature, regulator, "regulator");
}

/** RFC 8785, which is JSON.stringify with sorted keys. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.entries(value)
    .sort(([one], [other]) => (one < other ? -1 : 1))
    .map(([name, member]) => `${JSON.stringify(name)}:${canonical(member)}`);
  return `{${members.join(",")}}`;
}
