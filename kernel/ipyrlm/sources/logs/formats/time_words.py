"""The words in timestamps: months, weekdays, halves of the day and zones."""

from itertools import product

# A line of names for each language. After a slash comes a form that does not begin the full name.
_MONTHS = """
january february march april may june july august september october november december
janvier février/fevrier mars avril mai juin juillet/jui août/aout septembre octobre novembre
    décembre
januar/jänner februar/feber märz/mrz/maerz april mai juni juli august september oktober november
    dezember
enero febrero marzo abril mayo junio julio agosto septiembre/setiembre octubre noviembre diciembre
gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre
janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro
gener febrer març abril maig juny juliol agost/ag setembre octubre novembre desembre
ianuarie februarie martie aprilie mai iunie iulie august septembrie octombrie noiembrie decembrie
januari februari maart/mrt/maret april mei juni juli augustus/agustus/agt september oktober
    november desember
januari februari marts april maj juni juli augusti september oktober november december
janúar febrúar mars apríl maí júní júlí ágúst september október nóvember desember
tammikuuta helmikuuta maaliskuuta huhtikuuta toukokuuta kesäkuuta heinäkuuta elokuuta syyskuuta
    lokakuuta marraskuuta joulukuuta
jaanuar veebruar märts aprill mai juuni juuli august september oktoober november detsember
styczeń/stycznia luty/lutego marzec/marca kwiecień/kwietnia maja czerwiec/czerwca lipiec/lipca
    sierpień/sierpnia wrzesień/września października listopada grudzień/grudnia
leden/ledna února březen/března duben/dubna květen/května červen/června/čen/čvn
    červenec/července/čec/čvc srpen/srpna září říjen/října listopadu prosinec/prosince
januára februára marec apríla mája júna júla augusta/avgust septembra októbra novembra decembra
január február március április május június július augusztus szeptember október november december
ocak şubat mart nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık
январь/января февраль/февраля марта апрель/апреля май/мая июнь/июня июль/июля августа
    сентябрь/сентября октябрь/октября ноябрь/ноября декабрь/декабря
січень/січня лютий/лютого березень/березня квітень/квітня травень/травня червень/червня
    липень/липня серпень/серпня вересень/вересня жовтень/жовтня листопада грудень/грудня
януари февруари март април май юни юли август септември октомври ноември декември
ιανουαρίου φεβρουαρίου μαρτίου/μάρ απριλίου μαΐου/μάι/μαϊ ιουνίου/ιούν ιουλίου/ιούλ αυγούστου/αύγ
    σεπτεμβρίου οκτωβρίου νοεμβρίου/νοέ δεκεμβρίου
一月 二月 三月 四月 五月 六月 七月 八月 九月 十月 十一月 十二月
"""  # noqa: RUF001
_WEEKDAYS = """
monday tuesday wednesday thursday friday saturday sunday
lundi mardi mercredi jeudi vendredi samedi dimanche
montag dienstag mittwoch donnerstag freitag samstag sonntag
lunes martes miércoles jueves viernes sábado domingo
lunedì martedì mercoledì giovedì venerdì sabato domenica
segunda-feira terça-feira quarta-feira quinta-feira sexta-feira
maandag dinsdag woensdag donderdag vrijdag zaterdag zondag
måndag mandag tisdag tirsdag onsdag torsdag fredag lördag lørdag söndag søndag
maanantaina tiistaina keskiviikkona torstaina perjantaina lauantaina sunnuntaina
poniedziałek wtorek środa śro czwartek piątek pt sobota niedziela niedz ndz
pondělí úterý středa čtvrtek pátek neděle utorok štvrtok
pazartesi pzt salı çarşamba çrş perşembe prş cuma cumartesi cts cmt
понедельник пн вторник среда четверг чт пятница пт суббота сб воскресенье вс нд
星期一 星期二 星期三 星期四 星期五 星期六 星期日 周一 周二 周三 周四 周五 周六 周日
日 月 火 水 木 金 土 一 二 三 四 五 六 일 월 화 수 목 금 토
"""  # noqa: RUF001


def _month_numbers() -> dict[str, int]:
    """Every name, and its abbreviations. Where two languages share one, the first has it."""
    names = {
        name: index % 12 + 1
        for index, forms in enumerate(_MONTHS.split())
        for name in forms.split("/")
    }
    short = {name[:end]: names[name] for name in reversed(names) for end in range(3, len(name))}
    for june_or_july in ("juu", "čer", "ιου"):  # noqa: RUF001
        del short[june_or_july]
    numbered = product(range(1, 13), ("", "0"), "月월")
    return short | names | {f"{zero}{month}{sign}": month for month, zero, sign in numbered}


MONTHS = _month_numbers()
WEEKDAYS = frozenset(
    name[:end] for name in _WEEKDAYS.split() for end in range(min(2, len(name)), len(name) + 1)
)

# Chinese, Japanese and Korean may put these before the clock.
MORNING_OR_AFTERNOON = ("上午", "下午", "午前", "午後", "오전", "오후")
AFTERNOON = ("p", "P", "nachm", "ÖS", *MORNING_OR_AFTERNOON[1::2])
"""How the words for the hours after noon begin."""

# Abbreviations with several meanings (CST, IST, BST) are left out, and such times read as written.
ZONES = {
    "UTC": "+0000", "GMT": "+0000", "Z": "+0000", "WET": "+0000", "WEST": "+0100", "CET": "+0100",
    "CEST": "+0200", "EET": "+0200", "EEST": "+0300", "MSK": "+0300", "JST": "+0900",
    "KST": "+0900", "AEST": "+1000", "AEDT": "+1100", "EST": "-0500", "EDT": "-0400",
    "MST": "-0700", "MDT": "-0600", "PST": "-0800", "PDT": "-0700", "MEZ": "+0100", "MESZ": "+0200",
}  # fmt: skip
# UTC+2, GMT+02:00, GMT-0330 and so on.
SHIFTED_ZONES = {
    f"{base}{sign}{hours:0{width}}{minutes}": f"{sign}{hours:02}{minutes[-2:] or '00'}"
    for base, sign, hours, width, minutes in product(
        ("UTC", "GMT"), "+-", range(15), (1, 2), ("", "00", "30", "45", ":00", ":30", ":45")
    )
}


def month_number(name: str) -> int:
    """From 1 to 12, or 0 for a word that is no known month."""
    return MONTHS.get(name.strip().lower(), 0)
