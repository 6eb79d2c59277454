from app.services import inbox
from app.services.lines import active_line
from policy_core.acts import Act
from policy_core.domain.folder import load_domain


def test_the_inbox_ranks_words_gives_their_context_and_drops_those_fixed(new_service, database_url):
    service = new_service(database_url).start()
    teacher, domain = service.member("Tom"), load_domain()
    first, second = service.dialogue(), service.dialogue()
    before = first.say("zzyzx")["reply"]["text"]
    for chat in (second, first):
        chat.say("Qwfp!")
    service.dialogue().say("xkcd grbl")

    def listed():
        with service.store() as store, store.read() as connection:
            line = active_line(connection)
            found = inbox.list_unclear(connection, [line.id], line.signature)
        return [(item["text"], item["times"], item["after"]) for item in found]

    welcome = first.opening["reply"]["text"]
    assert listed() == [("Qwfp!", 2, before), ("xkcd grbl", 1, welcome), ("zzyzx", 1, welcome)]
    with service.store() as store, store.write() as connection:
        inbox.correct(connection, domain, teacher.id, second.id, 1, (Act("bye"),))
        inbox.add_synonym(connection, domain, teacher.id, "grbl", "area", "north")
    assert listed() == [("zzyzx", 1, welcome)]
