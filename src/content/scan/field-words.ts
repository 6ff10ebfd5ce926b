/** Generic words that identify nobody. An argument name is stored in clear text only if it consists of these words. */
export const FIELD_WORDS: ReadonlySet<string> = new Set(
  `account action address after agent amount api args arguments arrival at attachment author balance bcc before
  billing birth body booking branch by cabin card category cc channel city class code color column command comment
  config content context count country created currency cursor customer data database date day days default departure
  description destination details dir directory discount dob document domain due duration email enabled end event
  expression field fields file filename files filter filters first flight flights folder for format from group headers
  host id ids in include index input instruction insurance interval invoice is issue item items key keyword keywords
  kind label labels language last lat latitude level limit line lines link list locale location lon longitude max
  message messages metadata method methods min mode model month name namespace new note notes num number of offset old
  on operation option options order org origin output owner page parameters params parent passenger passengers path
  pattern payload payment per period phone postal price priority product project prompt quantity query question range
  rate reason recipient reference region repo request reservation resource results return role row schema scope score
  search seconds sender service session size sku sort source sql start state status street subject summary symbol
  table tag tags target task tax team term text thought thread ticket time timeout timestamp timezone title to token
  top topic total transaction type unit units until updated uri url user username value values version year zip`.split(
    /\s+/,
  ),
);
