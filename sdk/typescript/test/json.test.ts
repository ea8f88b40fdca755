import assert from "node:assert/strict";
import { test } from "node:test";

import { ExactNumber, parseJson, stringifyJson } from "visto";

test("numbers keep their digits through parsing and writing", () => {
  const text = '{"a":[10.10,9007199254740993,9007199254740992,-0,1e400,1E2,0.1234567890123456789,7,0.5],"b":"10.10"}';
  assert.equal(stringifyJson(parseJson(text)), text);
  assert.equal(JSON.stringify(parseJson(text)), text);
});

test("only a number that would change is wrapped", () => {
  assert.deepEqual(parseJson("[7,10.1,10.10]"), [7, 10.1, new ExactNumber("10.10")]);
});

test("a bigint is written, and a number whose digits are lost is refused by name", () => {
  assert.equal(stringifyJson({ id: 9007199254740993n }), '{"id":9007199254740993}');
  for (const amount of [Number.NaN, Infinity, 2 ** 53]) assert.throws(() => stringifyJson({ amount }), /`amount`/);
});

test("an ExactNumber holds a number and nothing else", () => {
  for (const text of ["", "89,10", "01", "1.", " 1", "1\n", '1,"b":2', "NaN"])
    assert.throws(() => new ExactNumber(text), TypeError);
});

test("keys that look special stay data", () => {
  const text = '{"__proto__":{"a":1},"rawJSON":"1","digits":"2"}';
  assert.equal(stringifyJson(parseJson(text)), text);
});
