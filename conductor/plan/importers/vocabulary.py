# ruff: noqa: RUF001
"""The words that decide what a Markdown plan's tasks are.

Each constant is a pattern, to be matched without regard to case. It has the words in English,
Spanish, Portuguese, French, German, Russian, Chinese, Japanese and Korean, in that order.
"""

import re


def _any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


# What stands before a number. These four have no English: `with_english_names` supplies it.
TASK = _any_of("tarea|tarefa|t[âa]che|aufgabe|задача|задание", "任务|任務|タスク|작업|태스크")
STORY = _any_of(
    "historia(?: de usuario)?|história(?: d[eo] (?:usuário|utilizador))?",
    "(?:histoire|récit)(?: utilisateur)?|(?:benutzer|nutzer)geschichte",
    "(?:пользовательская )?история",
    "(?:用户|用戶|使用者)?故事|(?:ユーザー?)?ストーリー|(?:(?:사용자|유저) ?)?스토리",
)
STEP = _any_of("paso|passo|[ée]tape|schritt|шаг", "步骤|步驟|ステップ|手順|스텝")
PHASE = _any_of("fase|etapa|фаза|этап", "阶段|階段|フェーズ|段階|단계|페이즈")

TASKS = _any_of(
    r"\b(?:tasks|stories|steps|tareas|historias|pasos|tarefas|histórias|passos|t[âa]ches|[ée]tapes)",
    r"\b(?:aufgaben|schritte|задачи|задач|истории|шаги)",
    "(?:任务|任務|故事|步骤|步驟)(?:列表|清单|清單)?|(?:タスク|ストーリー|ステップ)(?:一覧|リスト)?",
    "(?:작업|태스크|스토리)(?: ?목록)?",
)
CRITERIA = _any_of(
    "criteria|definition of done|done when|success metrics|acceptance",
    "(?:validation|verification|review|completion|acceptance) checklist",
    r"crit[eé]rios?(?: de \w++)?|aceptación|aceitação|aceite|métricas de (?:éxito|sucesso)",
    r"defini(?:ción|ção) de (?:hecho|terminado|listo|pronto|feito|concluído)",
    r"critères?(?: de \w++| d.\w++)?|définition d[eu] (?:terminé|fini|done)",
    r"\w{0,20}kriterien|abnahme",
    r"критери[ий](?: \w++)?|при[её]мка|определение готовности|метрики успеха",
    r"\w{0,4}(?:验收|驗收|完成|成功|接受)(?:标准|標準|条件|條件|准则|準則|指标|指標|的?定[义義])",
    "(?:验收|驗收|验证|驗證)(?:清单|清單)|验收|驗收",
    r"\w{0,4}(?:受け?入れ?|完了|成功|合格|検収)の?(?:基準|条件|定義|指標)",
    "(?:인수|수용|수락|승인|완료|성공|검수)의? ?(?:기준|조건|정의|지표)",
)
OPEN_QUESTIONS = _any_of(
    "open questions|preguntas abiertas|(?:perguntas|questões) (?:em aberto|abertas)",
    "questions (?:ouvertes|en suspens)|offene fragen|открытые вопросы",
    "(?:开放|開放|待定|未决|未決|待确认|待確認)的?性?(?:问题|問題)",
    "未解決の(?:質問|疑問)|未決事項|オープンクエスチョン|(?:미해결|열린) ?질문|미결 ?사항",
)
OUT_OF_SCOPE = _any_of(
    "out[ -]of[ -]scope|non[ -]goals|won.t (?:do|fix)|not (?:in scope|planned)",
    "fuera del? alcance|no[ -]objetivos|fora d[eo] (?:escopo|âmbito)|não[ -]objetivos",
    "hors (?:du )?(?:périmètre|champ|scope|portée)|non[ -]objectifs",
    "nicht[ -]?ziele|nicht im (?:umfang|scope)|außerhalb des (?:umfangs|scopes?)",
    "вне (?:рамок|области|объ[её]ма|скоупа)|за рамками|не входит в (?:объ[её]м|скоуп)|не[ -]цели",
    "非目[标標]|(?:范围|範圍)之?外|超出(?:范围|範圍)|不在(?:本[次期])?(?:范围|範圍)[内內]?",
    "(?:本[次期]|暂|暫|明确)?不做",
    "スコープ外|対象外|範囲外|やらないこと|범위 ?(?:외|밖|제외)|제외 ?(?:범위|사항)|비목표",
)
FUTURE_WORK = _any_of(
    "later|post[ -]mvp|nice[ -]to[ -]haves?",
    "future(?: (?:work|task|phase|feature|idea|enhancement|improvement|consideration)s?)?",
    "(?:trabajos?|trabalhos?|mejoras|melhorias) futur[oa]s?|(?:travaux|améliorations) future?s",
    r"zukünftige \w++|ausblick|(?:планы )?на будущее",
    "(?:未来|未來)(?:工作|计划|計劃|规划|規劃)",
    "(?:今後|将来)の(?:課題|作業|拡張)|향후 ?(?:작업|과제|계획)",
)
RISKS = _any_of(
    r"risks?(?: (?:register|assessment|analysis|matrix|mitigations?))?|risks (?:and|&) \w++",
    "riesgos|riscos|risques|risiken|риски|风险|風險|リスク|리스크|위험 ?요소",
)
REQUIREMENTS = _any_of(
    "requirements?|requisitos?|requerimientos?|exigences?|anforderung(?:en)?|требовани[яе]",
    "需求|要求|要件|요구 ?사항",
)
TESTS = _any_of(
    r"\b(?:tests?|pruebas?|testes?|тест(?:ы|ов)?)\b",
    "测试|測試|テスト|테스트",
)
IMPLEMENTATION = _any_of(r"\bimpl[eé]ment|\bumsetzung|\bреализ", "实现|實現|实施|實作|実装|구현")
DEPENDS_ON = _any_of(
    "depends on|dependenc(?:y|ies)|blocked by|prerequisites?",
    "depende del?|depend[eê]ncias?|bloquead[oa] por|dépend de|dépendances?",
    "abhängig von|hängt ab von|abhängigkeit(?:en)?|зависит от|зависимост[иь]",
    "(?:前置)?(?:依赖|依賴)(?:于|於|任务|任務|项|关系)?|前置任[务務]|依存(?:関係|タスク)?|前提タスク",
    "의존성?|선행 ?작업",
)
AND = _any_of("and|y|e|et|und|и", "和|与|與|及|と|및|와|과")
OR = _any_of("or|o|ou|oder|или", "或者?|または|か|또는")

STATUS = _any_of("status|estado|estatus|statut|[ée]tat|статус", "状态|狀態|ステータス|状態|상태")
DONE = _any_of(
    "done|completed?",
    "hech[oa]|completad[oa]|terminad[oa]|finalizad[oa]|conclu[ií]d[oa]|feit[oa]",
    "terminée?|faite?|achevée?|erledigt|fertig|abgeschlossen",
    "готово|сделано|выполнен[оа]?|завершен[оа]?|завершён",
    "已?完成|完了(?:済み?)?|(?:実装|対応)?済み?|완료됨?",
)
# These also end the name of a screen or a step, and have no capitals to show that they are a mark.
DONE_OR_COMPLETION = _any_of("完成|完了|완료")
DEFERRED = _any_of(
    "deferred|postponed",
    "aplazad[oa]|pospuest[oa]|diferid[oa]|adiad[oa]|reportée?|verschoben|zurückgestellt",
    "отложен[оа]?",
    "已?(?:推迟|推遲|延期|延后|延後|暂缓|暫緩|搁置)|保留中|見送り|보류|연기됨?",
)
CANCELLED = _any_of(
    "skipped|cancell?ed|dropped",
    "cancelad[oa]|omitid[oa]|descartad[oa]|annulée?|abandonnée?",
    "abgebrochen|übersprungen|verworfen|entfällt|отменен[оа]?|отменён|пропущен[оа]?",
    "已(?:取消|跳过|跳過|废弃)|跳过|跳過|中止|スキップ|キャンセル済み?|취소됨|건너뜀",
)

# The rest are for tables: their headers, and what their cells say.
ID = _any_of(
    r"id|#|№|no\.?|nr\.?|n\.?[º°]|number|número|numéro|nummer|номер",
    "编号|編號|序号|序號|番号|번호",
)
DESCRIPTION = _any_of(
    "description|title|name|summary|details?|what|action|item|deliverable",
    "descripción|título|nombre|descrição|nome|titre|nom|beschreibung|titel|описание|название",
    "描述|说明|說明|内容|內容|名称|名稱|标题|標題|説明|概要|タイトル|名|설명|내용|제목|명",
)
DATE = _any_of("date|when|time(?:stamp)?|fecha|data|datum|дата", "日期|时间|時間|日付|日時|날짜")
CLOSED = _any_of("closed|finished|merged|shipped|implemented|resolved|fixed|verified")
OPEN = _any_of(
    "to[ -]?do|open|pending|new|planned|ready|backlog|queued|next|waiting|incomplete",
    "not[ -](?:yet )?(?:started|done|completed?|implemented)",
    r"in[ -]progress|doing|wip|active|partial(?:ly \w++)?",
    "pendiente|por hacer|en (?:curso|progreso)|pendente|a fazer|em (?:andamento|progresso)",
    "à faire|en (?:cours|attente)|offen|ausstehend|geplant|in (?:arbeit|bearbeitung)",
    "в (?:работе|процессе)|не начат[оа]?|ожидает|запланирован[оа]?",
    "待(?:办|辦|开始|開始|开发|处理|實作|实现|完成)|未(?:开始|開始|完成)|[进進]行中|部分完成",
    "未(?:着手|完了|実装|対応)|(?:作業|対応)中|대기|예정|진행 ?중|미(?:완료|착수|시작)",
)
BLOCKED = _any_of(
    "blocked|bloquead[oa]|bloquée?|blockiert|заблокирован[оа]?", "已?阻塞|受阻|차단됨?"
)
YES = _any_of("yes|y|true|s[ií]|sim|oui|ja|да|是|はい|예")
NO = _any_of("no|n|false|não|non|nein|нет|否|いいえ|아니[오요]")
NONE = _any_of("none|nothing|no|n/a|ningun[oa]|nenhuma?|aucune?|keine?|нет|无|無|なし|없음")
TOTAL = _any_of("(?:sub)?totals?|gesamt|summe|итого|合计|总计|合計|總計|합계")

_LETTERS_OF_SPACED_SCRIPTS = "A-Za-zÀ-ÿА-яё"
_UNSPACED_SCRIPTS = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_CHINESE_DIGITS = "一二三四五六七八九"
CHINESE_NUMBER = f"(?:[{_CHINESE_DIGITS}]?十[{_CHINESE_DIGITS}]?|[{_CHINESE_DIGITS}])"
# Several of the words for a story also mean a history.
_YEAR = r"\s?(?:19|20)\d\d\b"
# What makes a number a count in Chinese, Japanese and Korean.
_COUNTER = r" ?(?:个(?![人性别体股])|個(?![人性別體股数])|[개件](?!\w))"
_NAME = re.compile(
    rf"(?<![{_LETTERS_OF_SPACED_SCRIPTS}])"
    rf"(?:(?P<Task>{TASK})|(?P<Story>{STORY}(?!{_YEAR}))|(?P<Step>{STEP})|(?P<Phase>{PHASE}))"
    r"\s?(?:[#№] ?)?"
    rf"(?P<number>(?-i:[A-Z]{{1,2}}-?)?\d{{1,9}}+(?!{_COUNTER})|{CHINESE_NUMBER}(?!\w))",
    re.IGNORECASE,
)
# `第一阶段`, `第 2 步` and `3단계`.
_NAME_WITH_NUMBER_FIRST = re.compile(
    rf"(?:第 ?|(?<![\w.])(?=\d++단계))(?P<number>\d{{1,9}}|{CHINESE_NUMBER}) ?"
    rf"(?:(?P<Step>步[骤驟]?)|(?P<Phase>{PHASE}))"
)
_CHANGE_OF_SCRIPT = re.compile(
    rf"(?<=[{_UNSPACED_SCRIPTS}])(?=[A-Za-z\d])|(?<=[A-Za-z\d])(?=[{_UNSPACED_SCRIPTS}])"
)
_FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_SIGNS_TO_ASCII = _FULL_WIDTH_TO_ASCII | str.maketrans("、。【】〜\u3000\xa0\u202f", ",.[]~   ")


def with_ascii_signs(text: str) -> str:
    """Replace full-width signs, letters and digits. Every character keeps its position."""
    return text.translate(_SIGNS_TO_ASCII)


def with_english_names(text: str) -> str:
    """Rewrite names such as `Tarea 1` and `任务一` as `Task 1`, to be searched and never shown."""
    text = with_ascii_signs(text)
    text = _NAME_WITH_NUMBER_FIRST.sub(_english_name, text)
    text = _NAME.sub(_english_name, text)
    # With no space before it, `T001` in `依赖T001` would not be a word of its own.
    return _CHANGE_OF_SCRIPT.sub(" ", text)


def with_english_start(heading: str) -> str:
    """Rewrite only the name with which a heading starts, and keep the rest as it is."""
    start = next((index for index, letter in enumerate(heading) if letter.isalnum()), 0)
    name = _NAME.match(heading, start) or _NAME_WITH_NUMBER_FIRST.match(heading, start)
    if name is None:
        return heading
    return _english_name(name) + heading[name.end() :]


def _english_name(name: re.Match[str]) -> str:
    [kind] = [group for group, text in name.groupdict().items() if text and group != "number"]
    return f"{kind} {_in_ascii_digits(name['number'])}"


def _in_ascii_digits(number: str) -> str:
    if number[-1].isdigit():
        return with_ascii_signs(number)
    tens, ten, ones = number.rpartition("十")
    value = 0
    if ten:
        value = 10 * (_CHINESE_DIGITS.index(tens or "一") + 1)
    if ones:
        value += _CHINESE_DIGITS.index(ones) + 1
    return str(value)
