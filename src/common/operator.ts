/** The party that absorbs what no principal pays, and is the respondent of a contest that names no principal. */
export const OPERATOR = '@operator';
