# Templates that also count, relate and compare, for `kddaug augment`.
name: wide
recipe: templates
counting: 20
relations: 60
same_attribute: 30
