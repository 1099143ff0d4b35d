"""The paper's s(θ): a digest that names one committed model and says nothing about its secrets."""

import hashlib

from blindfair.documents.signing import canonical
from blindfair.families.public import Committed


def model_signature(model: Committed, version: int = 2) -> str:
    parts = {name: part.written() for name, part in model.architecture.parts().items()}
    public = parts if len(parts) > 1 else parts["encoding"]
    digest = hashlib.sha256(b"blindfair model signature\0")
    digest.update(hashlib.sha256(canonical(public, version)).digest())
    digest.update(b"".join(model.commitments))
    return digest.hexdigest()
