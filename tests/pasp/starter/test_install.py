import sqlalchemy as sa

from common.store.importing import Batch, import_examples
from common.store.tables import examples
from pasp.starter import install_starter, starter_examples


def test_the_starter_rows_are_installed_once_and_yield_to_a_users_copy(engine):
    packaged = starter_examples()
    with engine.begin() as db:
        import_examples(db, [Batch("mine", "eval", packaged[:1])])
        assert install_starter(db).added == len(set(packaged))
        assert install_starter(db).added == 0
        copies = sa.select(examples.c.origin, examples.c.role).where(
            examples.c.text == packaged[0].text
        )
        assert dict(db.execute(copies).all()) == {"eval": "test", "starter": "excluded"}
