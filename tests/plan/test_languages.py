# ruff: noqa: RUF001
import pytest

from conductor.errors import ConductorError
from conductor.plan.importers.checklist import mark_done
from conductor.plan.read import parse, read

WORDS = {
    "es": "Tarea |Criterios de aceptación|Fuera de alcance|Estado: Completada|(aplazada)",
    "pt": "Tarefa |Critérios de Aceite|Fora do escopo|Status: Concluída|(cancelada)",
    "fr": "Tâche |Critères d’acceptation|Hors périmètre|Statut\xa0: terminée|(reportée)",
    "de": "Aufgabe |Akzeptanzkriterien|Nicht-Ziele|Status: erledigt|(verschoben)",
    "ru": "Задача №|Критерии приёмки|Вне рамок|Статус: выполнено|(отложено)",
    "zh": "任务 |三、验收标准（必须）|非目标|**状态**：已完成|（已取消）",
    "ja": "タスク|受け入れ基準|スコープ外|ステータス：完了（2031-04-02）|【中止】",
    "ko": "작업 |완료 조건|범위 외|상태: ✅ 완료|(보류)",
}


def dependencies(text):
    return {each.id: sorted(each.dependencies) for each in parse(text, "plan.md").workstreams}


@pytest.mark.parametrize("language", WORDS)
def test_headings_are_tasks_with_their_state_and_criteria(language):
    task, criteria, _, done, set_aside = WORDS[language].split("|")
    text = (
        f"## {task}1: a\n{done}\n## {task}2: b {set_aside}\n"
        f"## {task}3: c\n- [ ] step\n\n**{criteria}:**\n- [ ] quick\n"
    )
    plan = parse(text, "plan.md")
    [workstream] = plan.workstreams
    assert (workstream.id, workstream.name) == ("task-3", "c")
    assert workstream.description.startswith(f"{task}3: c")
    assert workstream.acceptance_criteria == ["quick"]
    assert len(plan.left_out) == 1


@pytest.mark.parametrize("language", WORDS)
def test_criteria_and_what_is_out_of_scope_do_not_run(language):
    _, criteria, out_of_scope, _, _ = WORDS[language].split("|")
    text = f"- [ ] a\n## {criteria}\n- [ ] b\n## {out_of_scope}\n- [ ] c"
    assert list(dependencies(text)) == ["a"]


@pytest.mark.parametrize(
    "text, ids",
    [
        ("## 任务一：甲\n## 任务十二、乙\n## 任务一览", ["task-1", "task-12"]),
        ("## 【タスク１】甲\n## タスク２（完了）\n## サブタスク3", ["task-1"]),
        ("## Tarea 1: Flujo (completo)\nEstado: no completada\n## Tarea 2 - HECHO", ["task-1"]),
        ("## 任务 1 - 已完成\n## 任务 2 - 完成\n- [x] 甲\n## 任务 3", ["task-3"]),
        ("## 任务 1\n状态：未完成", ["task-1"]),
        ("## Historia de usuario 1\n- [ ] a\n- [ ] b", ["story-1"]),
        ("## 第一步：甲\n## 第 2 步：乙\n- [ ] a", ["step-1", "step-2"]),
        ("## Étape 1\n- [ ] a\n- [ ] b\n## Étape 2\n- [ ] c", ["a", "b", "c"]),
        ("- [ ] a\n## Historia 2031\n## История 2031 года", ["a"]),
        ("- [ ] a\n## 任务 3 个状态的说明", ["a"]),
        ("## 任务1 个人资料\n## 작업 2 개발", ["task-1", "task-2"]),
        ("## Aufgaben\n### 1. a\n### 2. b", ["1", "2"]),
        ("## 1단계\n- [ ] T1 a\n## 2단계\n- [ ] b\n## 검토\n- [ ] c", ["T1", "b"]),
        (
            "- [ ] T001：建表\n- ［ ］ **T002**：建索引\n- [√] T003：甲\n- [х] T004",
            ["T001", "T002"],
        ),
        ("- [-] 1. 建表\n  - _需求：1.1_\n- [ ] 2. 建索引", ["1", "2"]),
        ("- [ ] 1. 運賃を計算する\n- [ ] 1.1 運賃のテストを書く", ["1", "1.1"]),
        ("## 阶段 3\n### 用户故事 1 的测试\n无\n### 用户故事 1 的实现\n- [ ] T1 甲", ["T1"]),
        (
            "## 阶段 3：用户故事 1\n### 用户故事 1 的测试\n- [ ] T1 测试票价\n"
            "### 用户故事 1 的实现\n- [ ] T2 票价\n### 页面\n- [ ] T3 表单\n## 阶段 4\n- [ ] T4 乙",
            ["T1-T3", "T4"],
        ),
        ("## Pruebas\n- [ ] T1 Prueba de tarifas\n## Implementación\n- [ ] T2 a", ["T1-T2"]),
    ],
)
def test_the_tasks_are_those_that_a_person_reads(text, ids):
    assert list(dependencies(text)) == ids


def test_steps_that_start_again_are_refused():
    with pytest.raises(ConductorError, match="steps start again"):
        dependencies("## 订票\n- [ ] **步骤 1：甲**\n## 退票\n- [ ] **步骤 1：乙**")


@pytest.mark.parametrize(
    "text",
    ["- [ ] T1 [P] 甲\n- [ ] T2 [P] 使用T1的表", "## Tarea 1 [P]\n## Tarea 2 [P]\nUsa la tarea 1"],
)
def test_a_mention_keeps_parallel_tasks_apart(text):
    first, second = dependencies(text).items()
    assert second[1] == [first[0]]


@pytest.mark.parametrize(
    "statement",
    [
        "US1 和 US2 不能并行",
        "US1, US2 laufen nicht parallel",
        "US2: Depends on Phase 1，并使用用户故事1的表",
        "US2: Depends on Phase 1, US1의 화면 사용",
    ],
)
def test_words_that_are_not_understood_keep_stories_in_order(statement):
    stories = "## Phase 2: User Story 1\n- [ ] T1 a\n## Phase 3: User Story 2\n- [ ] T2 b\n"
    assert dependencies(f"{stories}## Dependencies\n- {statement}")["T2"] == ["T1"]


@pytest.mark.parametrize(
    "text", ["## 任务一：甲\n## 任务二：乙\n", "- ［ ］ T1：甲\n- ［　］ T2：乙\n"]
)
def test_ticking_changes_no_other_task(tmp_path, text):
    path = tmp_path / "plan.md"
    path.write_text(text)
    first, second = read(str(path)).workstreams
    mark_done(path, [first.source])
    assert [workstream.source for workstream in read(str(path)).workstreams] == [second.source]
