export {
  bytesToHex as toHex,
  concatBytes as concat,
  utf8ToBytes as utf8,
} from "@noble/hashes/utils.js";

export function toBase64(bytes: Uint8Array): string {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

export function fromBase64(text: string): Uint8Array {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

export function toText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

/** A copy of the type that WebCrypto and fetch take. */
export function buffer(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  return new Uint8Array(bytes);
}
