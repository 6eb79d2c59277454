from benchmarks.stores import filled_service
from benchmarks.tour import SETTINGS, Tour


def test_the_timed_tour_gets_an_answer_from_every_route():
    with filled_service(None, 500, **SETTINGS) as filled:
        filled.service.start()
        tour = Tour(filled)
        tour.go_round()
        tour.go_once()
    assert tour.missed() == set()
