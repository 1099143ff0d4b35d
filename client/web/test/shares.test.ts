import assert from "node:assert/strict";
import { test } from "node:test";
import { hexToBytes } from "@noble/hashes/utils.js";
import vectors from "../../../tests/vectors/shares.json" with { type: "json" };
import { toHex } from "../src/bytes.js";
import { split, splitWith, type Upload } from "../src/shares.js";

function upload(vector: (typeof vectors)[number]): Upload {
  const answer = BigInt(vector.answer);
  return {
    cohort: hexToBytes(vector.cohort),
    handle: hexToBytes(vector.subject),
    shareKey: hexToBytes(vector.share_key),
    answerBits: Array.from({ length: vector.bits }, (_, bit) =>
      Number((answer >> BigInt(bit)) & 1n),
    ),
    purposes: vector.purposes,
  };
}

for (const [place, vector] of vectors.entries()) {
  test(`vector ${place} gives the same shares as Python`, async () => {
    const made = await splitWith(
      upload(vector),
      hexToBytes(vector.random),
      hexToBytes(vector.seed),
    );
    assert.equal(toHex(made.regulatorShare), vector.regulator_share);
    assert.equal(toHex(made.sealedShare), vector.sealed_share);
  });
}

test("each split draws new masks, keys and a new sender", async () => {
  const [vector] = vectors;
  assert(vector);
  const made = await Promise.all(Array.from({ length: 40 }, () => split(upload(vector))));
  const distinct = (parts: Uint8Array[]) => new Set(parts.map(toHex)).size;
  assert.equal(distinct(made.map((one) => one.regulatorShare.subarray(0, 1))), 2);
  assert.equal(distinct(made.map((one) => one.regulatorShare.subarray(-16))), 40);
  assert.equal(distinct(made.map((one) => one.sealedShare.subarray(0, 32))), 40);
});
