//! Built-in lists of English nouns.

/// Space-separated nouns that are too generic to be topics, or that describe the narration itself.
pub(super) const GENERIC_NOUNS: &str = "\
    ability account act action adaptation adult advantage adventure advice affection aftermath age \
    aid aim air alternative amount answer appearance approach area arm arrival aspect assignment \
    assistance assistant attempt attention attitude audience aunt author authority background bar \
    base basis bathroom bay bed bedroom beginning behavior belief benefit best bestseller better \
    biopic bit board body book boss bottom boy boyfriend brink brother bunch call capability case \
    cast cause center century chain chair challenge chance change chapter character charge child \
    children choice chronicle circumstance city class classic client clue colleague collection \
    comedy command companion company concern condition conflict connection consequence contact \
    control conversation copy corner cost country couple course cousin crowd customer dad daddy \
    danger date daughter day deal death decade decision deck demand departure description desire \
    detail difference difficulty direction discovery documentary door dozen drama dream duo early \
    edge edition effect effort eight eldest element eleven emphasis employee encounter end ending \
    enemy episode era essay evening event evidence example existence experience eye face facility \
    fact fan father favor fear feature feeling fellow fiance fiancee field fifth fifty figure film \
    finale first five flashback floor focus folk foot footage force form former forty four fourth \
    friend front fun game general gentleman girl girlfriend goal grade grandfather grandmother \
    ground group guest guide guy half hand hardcover head heart help hero heroine hint history hit \
    home hope hour household human hundred husband idea illustration image impact incident \
    individual influence information inhabitant installment intention interest interview \
    introduction issue item job journey kid kind kitchen lack lady land last late latter lead \
    leader length lesson level life lifestyle lifetime line list literature lives location look \
    lot lover low man manner master material matter meaning means meantime meeting member memoir \
    men mess method mid middle midst mile miles million mind minute mission mistake mom moment \
    mommy money month morning mother motive move movement movie mystery name narrative narrator \
    nature need neo nephew news niece night nine note novel novella number object obstacle \
    occasion odd odds offer oldest operation opportunity option order organization outcome owner \
    page pair pal paperback parent part partner past path people performance period person \
    personality perspective phone picture piece place plan plot point portrait position possession \
    possibility post power presence present pressure problem process production program project \
    promise property protagonist public purpose question reaction reader reality realization \
    reason relation relationship remake reputation request resident rest result return richest \
    risk role room round routine rule run saga sale scene scheme screen search season seat second \
    secret section segment self sense sequel sequence series service set setting seven share shock \
    shot side sight sign sister site situation six skill solution son sort source spot staff start \
    state status step stern stop stories story stranger street string structure stuff style \
    subject success suggestion summary supply support surface surprise system table tale talent \
    target task team ten tension term text theme thing third thirty thought thousand threat three \
    thriller time title top touch town track trail trilogy trio trip trouble truth turn twelve \
    twenty twist type uncle unit use value verge version victim view viewer visit visitor voice \
    volume wall way week whereabouts whole wife window woman women word work world year youngest";

/// Space-separated nouns for objects and locations, which long synopses mention often but are rarely
/// about. They set `WordStatistics::is_prop`: they are not topics.
pub(super) const PROP_NOUNS: &str = "\
    apartment bag basement bottle box briefcase building camera car card cash clothes desk device \
    elevator flat food garage gun hair house key knife letter light message office paper photo \
    pistol pool rifle shotgun stairs station store suitcase truck trunk van vehicle water weapon";
