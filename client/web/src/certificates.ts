// The few fields of an X.509 certificate (RFC 5280) that say who signed a document.
// A party's root holds a P-256 key, and certifies an Ed25519 key for the role "<party>-signer".
import { sha256 } from "@noble/hashes/sha2.js";
import { buffer, concat, toHex, toText } from "./bytes.js";
import { trust } from "./errors.js";

const COMMON_NAME = "550403"; // object identifiers, as DER spells them
const ALTERNATIVE_NAMES = "551d11";
const ED25519 = "2b6570";
const URI_TAG = 0x86;
const ROLE_URI = "urn:blindfair:role:";
const P256_BYTES = 32;

/** One DER value. */
class Value {
  readonly tag: number;
  readonly whole: Uint8Array;
  readonly content: Uint8Array;

  constructor(bytes: Uint8Array) {
    const [tag = 0, first = 0] = bytes;
    const start = first < 0x80 ? 2 : 2 + first - 0x80;
    const length = first < 0x80 ? first : bytes.subarray(2, start).reduce((n, b) => 256 * n + b, 0);
    trust(start + length <= bytes.length, "A certificate is cut short.");
    this.tag = tag;
    this.whole = bytes.subarray(0, start + length);
    this.content = this.whole.subarray(start);
  }

  get parts(): Value[] {
    const parts = [];
    for (let rest = this.content; rest.length > 0; ) {
      const part = new Value(rest);
      parts.push(part);
      rest = rest.subarray(part.whole.length);
    }
    return parts;
  }

  /** A negative place counts from the end. */
  part(place: number): Value {
    const [found] = this.parts.slice(place);
    trust(found !== undefined, "A certificate lacks a field.");
    return found;
  }

  /** Of a sequence that starts with an object identifier. */
  is(identifier: string): boolean {
    return toHex(this.part(0).content) === identifier;
  }

  /** Of a bit string, which starts with its count of unused bits. */
  get bits(): Uint8Array {
    return this.content.subarray(1);
  }
}

export class Certificate {
  readonly fingerprint: string;
  readonly name: string;
  readonly role: string;
  private readonly body: Value;
  private readonly key: Value;
  private readonly signature: Value;

  constructor(der: Uint8Array) {
    const certificate = new Value(der);
    this.fingerprint = toHex(sha256(der));
    this.body = certificate.part(0);
    this.signature = new Value(certificate.part(2).bits);
    // The body's fields: version, serial, algorithm, issuer, validity, subject, key, extensions.
    const [subject, extensions] = [this.body.part(5), this.body.part(7).part(0)];
    this.key = this.body.part(6);
    const name = subject.parts.map((set) => set.part(0)).find((one) => one.is(COMMON_NAME));
    this.name = name ? toText(name.part(1).content) : "";
    const names = extensions.parts.find((one) => one.is(ALTERNATIVE_NAMES));
    const uris =
      names
        ?.part(-1)
        .part(0)
        .parts.filter((one) => one.tag === URI_TAG) ?? [];
    const role = uris.map((uri) => toText(uri.content)).find((uri) => uri.startsWith(ROLE_URI));
    this.role = role?.slice(ROLE_URI.length) ?? "";
  }

  get signingKey(): Uint8Array {
    trust(this.key.part(0).is(ED25519), "A signer's key is not an Ed25519 key.");
    return this.key.part(1).bits;
  }

  async issued(other: Certificate): Promise<boolean> {
    const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
    const key = await crypto.subtle.importKey("spki", buffer(this.key.whole), algorithm, false, [
      "verify",
    ]);
    // WebCrypto takes r and s side by side, at full width.
    const numbers = other.signature.parts.map((number) =>
      concat(new Uint8Array(P256_BYTES), number.content).subarray(-P256_BYTES),
    );
    return crypto.subtle.verify(
      algorithm,
      key,
      buffer(concat(...numbers)),
      buffer(other.body.whole),
    );
  }
}
