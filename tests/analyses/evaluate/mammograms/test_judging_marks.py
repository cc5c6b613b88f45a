import json
from dataclasses import replace

import numpy as np
import pytest

import hipviewer
from hipviewer import FrocRequest, FrocSettings, HipviewerError, load_marks, run_froc

FINDINGS = """file,label,patient,side,density,subtlety,spacing,xmin,ymin,xmax,ymax
films/0.png,mass,A,L,1,5,0.5,10,10,20,20
films/0.png,mass,A,L,1,1,0.5,50,50,100,80
films/1.png,mass,A,L,1,1,0.5,10,10,40,20
films/2.png,normal,A,R,1,,0.5,,,,
films/3.png,mass,B,R,4,5,0.5,10,10,20,20
films/4.png,normal,C,R,4,,0.5,,,,
films/5.png,mass,D,L,4,,0.5,,,,
"""
# The image, the centre and side of a square, and its score.
MARKS = [
    (0, 15, 15, 10, 9),
    (0, 16, 16, 10, 8),
    (2, 70, 70, 8, 7),
    (4, 5, 5, 4, 6),
    (3, 19, 19, 4, 5),
    (5, 9, 9, 4, 6.5),
]


@pytest.fixture
def films(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(6):
        hipviewer.write_png(tmp_path / "films" / f"{number}.png", np.zeros((100, 200), np.uint8))
    (tmp_path / "findings.csv").write_text(FINDINGS)
    return hipviewer.Study().add_dataset(hipviewer.open_dataset("findings.csv"))


def table(tmp_path, header, line, name="marks.csv"):
    (tmp_path / name).write_text("\n".join([header, *(line(*mark) for mark in MARKS)]))
    return tmp_path / name


def squares(tmp_path):
    return table(
        tmp_path, "file,cx,cy,width,height,score", lambda i, x, y, s, p: f"{i}.png,{x},{y},{s},{s},{p}"
    )


def judged(films, path, **settings):
    request = FrocRequest(sources=[load_marks(path, films)], dataset=films, settings=FrocSettings(**settings))
    return run_froc(request).details


def values(sensitivities):
    return [round(each.value, 3) for each in sensitivities.at_rates[:2]]


def test_an_unknown_label_with_no_box_is_not_silently_taken_for_normal(films, tmp_path):
    (tmp_path / "findings.csv").write_text(FINDINGS.replace("5.png,mass", "5.png,cancer"))
    relabelled = hipviewer.Study().add_dataset(hipviewer.open_dataset("findings.csv"))
    assert any("'cancer' have no box" in note for note in judged(relabelled, squares(tmp_path)).notes)
    assert not any("have no box" in note for note in judged(films, squares(tmp_path)).notes)


def test_every_curve_of_a_study_small_enough_to_work_out_by_hand(films, tmp_path):
    analysis = judged(films, squares(tmp_path), by=("Density", "subtlety", "size"))
    (found,) = analysis.detectors
    # Five mammograms count, so one false mark is 0.2 per image and two are 0.4.
    assert (found.by_lesion.images, values(found.by_lesion), values(found.by_case)) == (
        5,
        [0.25, 0.5],
        [0.5, 1],
    )
    assert found.wafroc.value == pytest.approx(0.5 / 3)
    assert {unit: auc.value for unit, auc in found.auc.items()} == pytest.approx(
        {"image": 3 / 8, "breast": 3 / 6, "patient": 2 / 3}
    )
    groups = {
        name: {group: values(each) for group, each in of.items()} for name, of in found.subgroups.items()
    }
    assert groups["Density"] == {"1": [0.333, 0.333], "4": [0, 1]}
    assert groups["subtlety"] == {"1": [0, 0], "5": [0.5, 1]}
    assert groups["size"] == {"up to 10 mm": [0.5, 1], "over 10 to 20 mm": [0, 0], "over 20 mm": [0, 0]}
    assert analysis.is_test is None and "no box or mask: 1" in " ".join(analysis.notes)


def test_the_roc_takes_a_mammograms_probability_where_there_is_one(films, tmp_path):
    rows = [f"{i}.png,5,5,1,0,{chance}" for i, chance in enumerate([0.9, 0.2, 0.3, 0.8, 0.1, 0.7])]
    (tmp_path / "ours.csv").write_text("\n".join(["file,x,y,score,trained_on,image_probability", *rows]))
    analysis = judged(films, tmp_path / "ours.csv")
    assert analysis.is_test and [auc.value for auc in analysis.detectors[0].auc.values()] == [7 / 8, 1, 1]


def test_each_rule_for_a_hit(films, tmp_path):
    def reached(**rule):
        return judged(films, squares(tmp_path), **rule).detectors[0].by_lesion.at_rates[-1].value

    assert (reached(hit="overlap"), reached(hit="overlap", min_overlap=0.08)) == (0.25, 0.5)  # 9 of 107
    assert [reached(hit="distance", max_distance=mm) for mm in (2.8, 2.9)] == [0.25, 0.5]
    points = table(tmp_path, "file,x,y,score", lambda i, x, y, s, p: f"{i},{x},{y},{p}")
    with pytest.raises(HipviewerError, match="points and no boxes"):
        judged(films, points, hit="overlap")


FORMS = {
    "image;X1;Y1;X2;Y2;Confidence": lambda i, x, y, s, p: (
        f"C:\\run\\{i}.dcm;{x - s / 2};{y - s / 2};{x + s / 2};{y + s / 2};{p}".replace(".0;", ";")
    ),
    "filename,x,y,w,h,conf,class": lambda i, x, y, s, p: f"{i},{x - s / 2},{y - s / 2},{s},{s},{p},0",
    "file,x,y,score": lambda i, x, y, s, p: f"films/{i}.png,{x / 200},{y / 100},{p}",
    "file,x,y,score,image_width,image_height": lambda i, x, y, s, p: f"{i}.jpg,{x / 2},{y / 4},{p},100,25",
    "file,x,y,radius,prob": lambda i, x, y, s, p: f"{i}.png,{x},{y},{s / 2},{p}",
}


@pytest.mark.parametrize("form", [*FORMS, "coco", "yolo"])
def test_each_form_of_file_gives_the_same_marks(films, tmp_path, form):
    if form == "coco":
        boxes = [{"image_id": i, "bbox": [x - s / 2, y - s / 2, s, s], "score": p} for i, x, y, s, p in MARKS]
        (path := tmp_path / "results.json").write_text(json.dumps(boxes))
    elif form == "yolo":
        (path := tmp_path / "predictions").mkdir()
        for i, x, y, s, p in MARKS:
            with (path / f"{i}.txt").open("a") as file:
                print(0, x / 200, y / 100, s / 200, s / 100, p, file=file)
    else:
        path = table(tmp_path, form, FORMS[form])
    images = load_marks(path, films).details.images
    read = [
        (int(i.file[6]), *place, score)
        for i in images
        for place, score in zip(i.places, i.scores, strict=True)
    ]
    np.testing.assert_allclose(sorted(read), sorted((i, x, y, p) for i, x, y, _, p in MARKS))
    assert len(images) == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,x,y,score\n0.png,400,20,1", "line 2 lies outside films/0.png"),
        ("file,x,y,score\n0.png,5,5,1\n1.png,5,5,", "line 3 has no score"),
        ("file,x,y,score\n0.png,5,,1", "only part of a place"),
        ("file,x,y,score\nother.png,5,5,1", "names no image of the data set"),
        ("file,x,y,score\na/0.png,5,5,1\nb/0.png,5,5,1", "either of which"),
        ("file,x,y,p_mass\n0.png,5,5,0.3", "If 'p_mass' is the score"),
        ("file,x_mm,y_mm,score\n0.png,5,5,0.3", "gives no places"),
        ("file,x,y,score,scale\n0.png,5,5,0.3,0.5", "would change where"),
        ("file,xmin,ymin,xmax,ymax,score\n0.png,30,30,10,10,1", "holds nothing"),
    ],
)
def test_a_faulty_file_of_marks_is_refused_by_its_cause(films, tmp_path, text, cause):
    (tmp_path / "marks.csv").write_text(text)
    with pytest.raises(HipviewerError, match=cause):
        load_marks("marks.csv", films)


def test_the_command_compares_detectors_and_the_result_reopens(cli, films, tmp_path):
    worse = table(tmp_path, "file,x,y,score", lambda i, x, y, s, p: f"{i},{x},{y},{p * (i > 0)}", "worse.csv")
    outcome = cli(
        "froc", "findings.csv", squares(tmp_path), worse, "--json", "--by", "size", "--figures", "out"
    )
    record = json.loads(outcome.out)
    by_image = next(each for each in record["differences"] if each["measure"] == "AUC by image")
    assert by_image["difference"]["value"] == pytest.approx(3 / 8 - 1 / 8)
    assert [each["name"] for each in record["detectors"]] == ["marks", "worse"]
    assert "5 patients" in outcome.err and (tmp_path / "out" / "wafroc.svg").exists()
    study = hipviewer.Study()
    item = study.add_dataset(films.value)
    marks = study.add_result(load_marks(worse, item))
    result = study.add_result(run_froc(FrocRequest(sources=[marks], dataset=item)))
    hipviewer.save_study(study, "study.hipstudy")
    opened = hipviewer.load_study("study.hipstudy").study
    assert opened.results[result.id].details == result.details and not opened.staleness(result)
    assert cli(*result.commands[0][:-2]).status == 0


def test_marks_on_an_emptied_data_set_are_refused(films, tmp_path):
    (tmp_path / "marks.csv").write_text("file,x,y,score\n0.png,5,5,1")
    with pytest.raises(HipviewerError, match="the data set is empty"):
        load_marks(tmp_path / "marks.csv", replace(films, value=replace(films.value, rois=())))
