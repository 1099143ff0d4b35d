"""Run by the light client's own Python: a person's whole life, with nothing else installed.

Arguments: a release's fixtures, an invitation, the public address and regulator.pem.
Standard input: a receipt.
"""

import sys
from pathlib import Path

import blindfair as bf

folder, invitation, address, trust = Path(sys.argv[1]), *sys.argv[2:]
root = bf.load_root(folder / "regulator.pem")
receipt, certificate = (
    bf.Receipt.load(folder / "receipt.json"),
    bf.Certificate.load(folder / "certificate.json"),
)
assert bf.verify_receipt(receipt, certificate, root)
bf.AuditReport.load(folder / "audit.json").check_signature(root, "regulator")
bf.Outcome.load(folder / "outcome.json").verify(root)

user = bf.User(invitation)
assert user.notice
user.submit({"sex": "Male"})
assert user.status().state == "submitted"

registry, fresh = bf.Registry(address, trust), bf.Receipt.from_json(sys.stdin.read())
assert bf.verify_receipt(fresh, registry.certificate(fresh.certificate), registry.root)
assert registry.challenge(fresh).outcome.result == "matches"
user.withdraw()
print(" ".join({name.partition(".")[0] for name in sys.modules}))
