import io
import tempfile
from pathlib import Path

from support import HexisTest, contents

from hexis_memory import AsyncHexis, HexisError


class Documents(HexisTest):
    def test_a_file_is_uploaded_replaced_and_erased(self) -> None:
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "café rota?.csv")
        path.write_bytes("day;cook\nMon;Zoë\n".encode("utf-16"))
        self.assertEqual(self.hexis.upload(path, scope=self.ada).documents, [path.name])
        self.assertEqual(contents(self.hexis.memories(scope=self.ada)), ["day: Mon; cook: Zoë"])
        with path.open("rb") as opened:
            self.assertEqual(self.hexis.upload(opened, scope=self.ada).status, "unchanged")
        changed = self.hexis.upload(b"day,cook\nMon,Bo\n", name=path.name, scope=self.ada)
        self.assertEqual((changed.chunks_added, changed.chunks_superseded), (1, 1))

        self.assertEqual([held.format for held in self.hexis.documents(scope=self.ada)], ["csv"])
        self.assertEqual(list(self.hexis.documents(scope=self.bob)), [])
        self.assertEqual(self.hexis.erase_document(path.name, scope=self.ada).counts["documents"], 1)

    async def test_a_file_that_cannot_be_stored_says_why(self) -> None:
        async with AsyncHexis() as hexis:
            with self.assertRaisesRegex(HexisError, "a.docx was not stored: it is damaged"):
                await hexis.upload(b"Not Word's", name="a.docx", scope=self.ada)
            with self.assertRaisesRegex(ValueError, "has no name"):
                await hexis.upload(io.BytesIO(b"Words"), scope=self.ada)
