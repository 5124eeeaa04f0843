name: flights
version: "1.0"
description: Flights scheduled to leave New York's three airports, one file a day
owner: operations analytics

delivery:
  manifest: none
  timezone: America/New_York
  null_values: [NA]

columns:
  year:           {type: integer, nullable: false}
  month:          {type: integer, nullable: false, min: 1, max: 12}
  day:            {type: integer, nullable: false, min: 1, max: 31}
  dep_time:       {type: integer, min: 0, max: 2400, description: Null if the flight was cancelled}
  sched_dep_time: {type: integer, nullable: false, min: 0, max: 2400}
  dep_delay:      {type: number}
  arr_time:       {type: integer, min: 0, max: 2400}
  sched_arr_time: {type: integer, nullable: false, min: 0, max: 2400}
  arr_delay:      {type: number}
  carrier:        {type: string, nullable: false}
  flight:         {type: integer, nullable: false}
  tailnum:        {type: string}
  origin:         {type: string, nullable: false, allowed: [EWR, JFK, LGA]}
  dest:           {type: string, nullable: false, pattern: "[A-Z]{3}"}
  air_time:       {type: number, min: 0}
  distance:       {type: number, nullable: false, min: 0}
  hour:           {type: integer, nullable: false, min: 0, max: 23}
  minute:         {type: integer, nullable: false, min: 0, max: 59}
  time_hour:      {type: datetime, nullable: false, description: "The scheduled departure, to the hour"}

deduplicate: {key: [time_hour, carrier, flight, origin]}
event_time: time_hour

referential_integrity:
  - column: carrier
    references: {table: airlines, column: carrier}
  # The airports table lacks four Caribbean destinations, so about 2% of the flights are set aside each day.
  - column: dest
    references: {table: airports, column: faa}

rules:
  - {name: arrived_only_if_departed, sql: "arr_time is null or dep_time is not null"}

shares: [origin, carrier]
holidays: [US]
