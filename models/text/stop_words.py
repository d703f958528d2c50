"""English function words. Content words stay: which of those are noise depends on the corpus."""

_BY_KIND = {
    "determiners": "a an the this that these those each every either neither some any no all both few many much more "
    "most less least other others another such own same several enough",
    "pronouns": "i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself "
    "she her hers herself it its itself they them their theirs themselves one who whom whose which what whoever "
    "whatever whichever anyone anybody anything everyone everybody everything someone somebody something none nobody "
    "nothing",
    "prepositions": "about above across after against along among amongst around as at before behind below beneath "
    "beside besides between beyond by despite down during except for from in inside into of off on onto out outside "
    "over per since through throughout till to toward towards under until unto up upon via with within without",
    "conjunctions": "and but or nor so yet if because although though while whereas whether unless than when "
    "whenever where wherever why how however therefore thus hence moreover furthermore nevertheless otherwise",
    "auxiliaries": "am is are was were be been being have has had having do does did doing done can cannot could may "
    "might must shall should will would ought",
    "adverbs": "not only also too very just even still already again ever never always often now then here there "
    "thereby therein thereof hereby whereby quite rather almost else perhaps indeed once etc",
    "contractions": "i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he'd he'll she'd she'll "
    "it'll they're they've they'd they'll isn't aren't wasn't weren't haven't hasn't hadn't don't doesn't didn't "
    "can't couldn't won't wouldn't shouldn't mustn't ain't",
}
ENGLISH = frozenset(" ".join(_BY_KIND.values()).split())
