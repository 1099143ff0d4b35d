"""What a proxy, or a regulator that wants both shares, could send in place of a briefing."""

import hashlib
from dataclasses import replace

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from blindfair.crypto.envelope import Envelope
from blindfair.crypto.identity import fingerprint
from blindfair.documents.briefing import Acknowledgement
from blindfair.people.link import Link
from blindfair.people.web_connection import WebConnection
from blindfair_services.runtime import pki
from blindfair_services.runtime.home import Home


class Forger:
    def __init__(self, world, link):
        self.link = Link.parse(link)
        self.true = WebConnection(self.link.cohort_address).briefing
        self.key = X25519PrivateKey.generate()
        self._public = self.key.public_key().public_bytes_raw()
        self._home = Home(world.home("regulator"))
        self._signer = self._home.key("signer").as_signer()
        self._false_root = pki.make_root("regulator", "Demo regulator")
        self._false_signer = pki.make_signer(self._false_root).as_signer()

    def briefings(self):
        """By name: the link to open, and the briefing. Each fails one check and passes the rest."""
        true, cohort, link = self.true, self.true.cohort, str(self.link)
        rekeyed = true.model_copy(update={"call_key": self._public})
        false_root = self._false_root.certificate.public_bytes(Encoding.DER)
        misnamed = pki._issue(self._home.key("root"), self._signer.key, "x", "regulator", 1, _USES)
        false_modeler = pki.make_root("modeler", "Demo modeler")
        own_key = cohort.model_copy(update={"share_key": self._public})
        own_modeler = own_key.model_copy(
            update={"modeler_root": false_modeler.certificate.public_bytes(Encoding.DER)}
        ).sign(pki.make_signer(false_modeler).as_signer())
        other_page = replace(self.link.cohort_address, digest=bytes(21))
        return {
            "other terms": (str(replace(self.link, cohort_address=other_page)), true),
            "altered key": (link, rekeyed),
            "another root's signer": (link, rekeyed.sign(self._false_signer)),
            "no signer's role": (link, rekeyed.sign(misnamed.as_signer())),
            "another root": (
                link,
                rekeyed.model_copy(update={"regulator_root": false_root}).sign(self._false_signer),
            ),
            "the regulator's key for the modeler's share": self._linked(own_key),
            "a made-up modeler": self._linked(own_modeler),
        }

    def cohort_with_a_twin_modeler(self):
        """Sound in itself. Only the real modeler's fingerprint shows it up."""
        twin, cohort = pki.make_root("modeler", "Demo modeler"), self.true.cohort
        proposal = cohort.proposal.model_copy(update={"modeler": fingerprint(twin.certificate)})
        changes = {
            "proposal": proposal.sign(self._signer),
            "modeler_root": twin.certificate.public_bytes(Encoding.DER),
            "share_key": self._public,
        }
        twins = cohort.model_copy(update=changes).sign(pki.make_signer(twin).as_signer())
        return self._linked(twins)

    def briefing_with_our_key(self):
        """It passes every check, so that the checks on replies can be reached."""
        return self.true.model_copy(update={"call_key": self._public}).sign(self._signer)

    def reply(self, forgery, sealed):
        """To GetStatus."""
        digest = hashlib.sha256(b"" if forgery == "another call's" else sealed).hexdigest()
        reply = Acknowledgement(request=digest, response={"state": "withdrawn"})
        signed = reply.sign(self._false_signer if forgery == "another's" else self._signer)
        envelope = Envelope.unseal(sealed, "GetStatus", self.key)
        if forgery == "unsealed":
            envelope = Envelope(b"")
        return envelope.seal_reply(signed.to_json().encode())

    def _linked(self, cohort):
        page = replace(self.link.cohort_address, digest=cohort.digest)
        changes = {
            "signed_cohort": cohort.canonical("signature").decode(),
            "countersignature": cohort.signature,
        }
        briefing = self.true.model_copy(update=changes).sign(self._signer)
        return str(replace(self.link, cohort_address=page)), briefing


_USES = [pki.ExtendedKeyUsageOID.CODE_SIGNING]
FORGED_REPLIES = ("another's", "another call's", "unsealed")
