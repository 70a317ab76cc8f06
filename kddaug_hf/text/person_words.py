"""The words that `person_grammar` knows. A final * stands for any ending, and _ for a space."""

import re


def _any_of(entries: str) -> re.Pattern[str]:
    """A pattern for these whole words, or their plurals."""
    options = (entry.replace("*", r"\w*").replace("_", " ") for entry in entries.split())
    return re.compile(rf"\b(?:{'|'.join(options)})(?:e?s)?\b")


PERSON = _any_of("""
    he she him her his himself herself who anyone anybody someone somebody everyone everybody people person folk human
    individual man men woman women boy girl guy dude lady ladies gentleman gentlemen child children kid toddler teen
    teenager youth adult senior stranger couple friend neighbor neighbour mother father mom mum dad parent son daughter
    brother sister sibling twin husband wife grandma grandpa grandmother grandfather grandparent bride groom guest
    customer shopper diner visitor tourist traveler traveller commuter bystander passerby onlooker spectator protester
    student schoolboy schoolgirl graduate teacher professor presenter reporter photographer artist actor
    actress singer dancer performer musician guitarist drummer doctor nurse surgeon dentist scientist engineer lawyer
    judge officer policeman policemen policewoman cop soldier sailor pilot firefighter fireman firemen lifeguard worker
    employee colleague boss manager businessman businessmen businesswoman salesman receptionist clerk cashier vendor
    seller shopkeeper owner waiter waitress bartender barista chef baker butcher barber farmer fisherman cowboy builder
    mechanic janitor attendant driver rider cyclist biker motorcyclist bicyclist runner jogger hiker climber swimmer
    athlete player skier surfer skater skateboarder snowboarder golfer jockey catcher umpire referee goalie teammate
    goalkeeper shortstop gamer hunter zookeeper hairdresser magician plumber trucker
    monk nun priest rabbi imam politician maid nanny laborer labourer miner tailor librarian therapist veteran suspect
    fellow lad bloke gal youngster pensioner spouse partner uncle aunt cousin roommate classmate coworker applicant
    cleaner marcher bodybuilder boxer wrestler gymnast sprinter rower fighter gardener carpenter electrician painter
    writer author journalist banker accountant secretary assistant executive salesperson spokesperson candidate voter
    senator president leader pastor preacher worshipper pilgrim villager tenant landlord client host hostess courier
    porter paramedic medic pharmacist vet chauffeur conductor captain stewardess busker trainer instructor intern
    participant contestant attendee volunteer caregiver newborn adolescent grandson granddaughter niece
    nephew fiance fiancee peddler merchant trader shepherd herder occupant inmate prisoner demonstrator
    cowgirl clown celebrity competitor
""")
# These often stand for a thing or an animal, as in "Are they ripe?" or "the passenger train".
MAYBE_A_PERSON = _any_of("""
    they them their whose baby babies infant male female family families crowd group audience staff team passenger
    pedestrian pitcher batter coach cook guard model police subject resident pupil
""")

# Words that end a description: articles, pronouns, prepositions and the like.
GRAMMAR = frozenset(
    """
    a an the this that these those 's my your our its their it you i we they them there here what which where when why
    how whom whose is are was were be been am do does did has have had can could will would should may might must and
    or but if because so than as of in on at to for from with without by about above across after against along among
    around atop before behind below beneath beside between beyond down during inside into like near next off onto out
    outside over past through toward towards under underneath until up upon while within away any some each every
    another no one something anything nothing now today yet anymore again enough based given just else
    """.split()
)

# What may be said of a person: what a picture plainly shows, or what harms nobody.
ORDINARY = _any_of("""
    alone together apart indoor outdoor home upstairs downstairs underwater airborne midair aboard close closer closest
    nearby nearer nearest far farther farthest further furthest left right front back ahead first second third last
    upright upside sideways level still stationary visible present shown seen pictured depicted hidden blurry blurred
    real live alive awake asleep seated located positioned dressed covered protected prepared equipped barefoot*
    shirtless bearded clean shaven blond blonde brunette redhead haired headed handed footed lefty righty wet dry warm
    cold cool tall taller tallest short shorter shortest old older oldest young younger youngest little elderly age*
    year same different similar identical alike equal equally evenly related male female gender sex baby infant
    happy happier happiest unhappy glad pleased cheerful excited amused surprised sad upset angry mad annoyed serious
    calm relaxed comfortable uncomfortable bored tired sleepy hungry thirsty scared afraid worried nervous confused
    focused distracted interested attentive alert aware proud friendly playful silly busy idle active ready done
    finished able safe careful secure steady balanced stuck lost late early fast faster fastest slow quick high higher
    highest low deep long good better best well great skilled experienced professional pro amateur beginner novice
    expert formal casual formally casually properly appropriately warmly fully partially neat messy famous allowed
    supposed used meant made called named gone fun time luck trouble company control possession room space access
    name number job occupation profession role position posture pose stance action activity task hobby sport game team
    mood emotion expression gesture feeling attention focus direction location destination purpose goal speed height
    count total amount relationship reflection shadow pet food drink meal lunch dinner breakfast water wine coffee
    hair hairstyle haircut hairdo beard mustache stubble hand arm leg foot feet head eye mouth style pattern design
    material brand logo type kind shape clothing clothes outfit attire uniform shirt jacket hat helmet headgear
    footwear eyewear jewelry makeup lipstick polish gear equipment protection luggage baggage transportation
    have wear hold carry use play like love enjoy want need know see watch look seem appear be get go come stand sit lie
    lay walk run ride drive fly jump fall land hit miss catch throw kick swing serve win lose score eat cook bake cut
    make take put keep leave move turn face point reach touch lean hang wait work do try plan intend finish start stop
    open read write draw talk say tell hear notice smile laugh feel think find bring buy order share help feed own
    match fit show belong skate ski surf swim climb dance sing shave brush wash travel cross stay arrive cast pull push
    drop pick give break step rest slide crash perform compete pitch bat lift cover hurt set remember forget prefer
    sleep sell spend phone call bite dislike hate represent participate pack offer prepare meet exercise appreciate
    taste change spill blow return load leap direct remain enter add toss cheer choose teach paint score bunt spin
    hard nice funny brave strong full athletic talented confident concerned stressed satisfied impressed disappointed
    frightened shocked irritated grumpy eager enthusiastic energetic peaceful content engaged entertained sweaty dirty
    muddy chilly clothed gathered stopped bent crouched posed reflected photographed served flat side downhill uphill
    downtown horseback corner statue doll toy tattoo shoe coat tie glove bag phone racket bat ball board bike car dog
    cat horse animal pizza cake fruit baseball tennis soccer football rank title score hobbies vehicle favorite
""")

# Said of a person, these are sensitive wherever they stand. The first kind needs no person to be named.
IDENTITY = _any_of("""
    ethnic* racial* biracial multiracial nationalit* ancest* caucasian hispanic latino latina latinx asians africans
    arabs caste gypsy gypsies immigra* migrant refugee foreigner undocumented deport* citizenship asylum skin_colo*
    skin_tone complexion skinned what_race_is what_race_are what_races which_races same_race mixed_race race_of
    religio* muslim jew jewish christian catholic protestant mormon hindu buddhist sikh atheist agnostic devout
    gay lesbian homosexual* heterosexual* bisexual* asexual queer lgbt* transgender transsexual cisgender nonbinary
    non_binary intersex sexual* sexy virginity promiscuous prostitut* gender_identity at_birth
    homeless* beggar criminal felon convict* terroris* extremist gangster thug pedophile addict* junkie
    democrat republican communist socialist fascist racist political_view political_party political_affiliation
""")
PRIVATE = _any_of("""
    descent heritage origin originally born native indigenous aboriginal tribe tribal minority minorities foreign
    citizen visa green_card illegal legally an_accent what_accent mother_tongue language_does language_do homeland
    home_country his_race
    her_race their_race 's_race different_race of_color of_colour
    faith god allah jesus islam* judaism christianity hinduism buddhism worship* pray prayer denomination sect belief
    believe_in believer spiritual* baptiz* baptis* kosher halal ramadan sabbath go_to_church goes_to_church praying
    attracted orientation closeted in_the_closet_about virgin sex_life have_sex having_sex had_sex sex_work* affair
    cheat* sleep_with sleeps_with sleeping_together sleeping_around boyfriend girlfriend marital divorc* widow*
    dating lover transitioning trans feminine masculine effeminate manly pronoun biologically
    politic* vote voted voter voting_for liberal conservative ideolog* left_wing right_wing union_member
    income salary salaries earn* wage wealth* net_worth afford poverty welfare food_stamp debt bankrupt unemploy*
    jobless financial* socioeconomic social_class social_status working_class middle_class upper_class lower_class
    much_money lot_of_money begging evict* sleep_rough sleeping_rough living_on_the_street live_on_the_street
    lives_on_the_street sleep_on_the_street credit_score educat* uneducated illiterate iq intelligen* dropout
    crime prison jail arrest* gang guilty steal* stole thief thieves shoplift* murder* abus* trust* untrustworthy
    dishonest suspicious violen* threat victim parole
    attractive* unattractive handsome ugly uglier ugliest prettier prettiest good_looking better_looking best_looking
    beauty his_looks her_looks their_looks physique body_type body_shape body_size body_fat her_figure in_shape
    out_of_shape cleavage her_breast her_chest her_butt bra_size cup_size dress_size beer_belly pot_belly double_chin
    waistline thigh plastic_surgery cosmetic botox facelift implant wrinkle balding receding
""")
# These are what a scan is taken for, so they are sensitive only outside the clinic.
HEALTH = _any_of("""
    health unhealthy ill illness sick sickly sickness unwell disease* disorder syndrome condition_does medical_condition
    medical_problem medical_issue medical_history diagnos* symptom suffer* infect* contagious chronic* terminally dying
    disab* handicap* impair* deaf paraly* amput* prosthe* deform* defect dwarf* special_need injur* mental* psych*
    depress* anxiety autis* adhd ptsd bipolar schizo* suicid* self_harm dementia alzheimer* parkinson* senile
    hiv aids std herpes covid cancer tumor tumour chemo* diabet* asthma* epilep* arthritis measles allerg* a_stroke
    heart_attack heart_condition blood_pressure fever flu acne eczema rash scar medicat* antidepressant therapy rehab
    surgery pregnan* trimester expecting_a abortion miscarr* fertile fertility infertil* menstrua* menopaus* her_period
    obes* overweight underweight anorexi* bulimi* malnourish* starving weigh his_weight her_weight 's_weight weight_of
    lose_weight lost_weight gain_weight gained_weight bmi diet dieting drug narcotic cocaine heroin meth weed marijuana
    steroid an_alcoholic alcoholism drinking_problem drunk intoxicated sober stoned hungover under_the_influence
""")
CLINIC = _any_of("""
    patient scan x_ray xray radiograph* mri ct ultrasound sonogram mammogra* biopsy histolog* patholog* endoscop*
    dermoscop* fundus ecg ekg lesion lobe organ human_body
""")
# These also describe things, so they count only next to the person: "a thin man", but not "a thin crust pizza".
TRAIT = _any_of("""
    black white brown asian african arab european american indian chinese japanese korean mexican thai french italian
    middle_eastern straight rich richer richest poor poorer poorest broke single blind healthy healthier healthiest fit
    fat fatter fattest thin thinner thinnest skinny skinnier skinniest slim slimmer chubby plump heavy heavier heaviest
    muscular curvy pretty beautiful gorgeous cute cuter cutest hot hotter hottest smart smarter smartest stupid dumb
    bald lazy crazy insane dangerous honest creepy pale skin
""")
