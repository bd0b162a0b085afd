import { defineSchema } from '../../database/migrations.js';
import type { Schema } from '../../database/types.js';
import { SCHEDULES_TABLE } from '../schedules/schema.js';
import { CLAIM_FUNCTIONS } from './functions/claim.js';
import { END_FUNCTION } from './functions/end.js';
import { SURVEY_FUNCTIONS } from './functions/survey.js';
import { TABLES } from './tables.js';

/** The tables of jobs and schedules, for migrating ahead of a deploy. */
export const jobsSchema: Schema = defineSchema('jobs', [
  TABLES + SURVEY_FUNCTIONS + CLAIM_FUNCTIONS + END_FUNCTION + SCHEDULES_TABLE,
]);

/** Wakes the workers of one name when a job is added, or may start sooner than they thought. */
export const channelOf = (name: string): string => `jobs:${name}`;
