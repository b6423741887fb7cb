CREATE FUNCTION refuse_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$;
CREATE TRIGGER decisions_stay BEFORE UPDATE ON decisions EXECUTE FUNCTION refuse_update();
CREATE TRIGGER runs_stay BEFORE UPDATE ON runs EXECUTE FUNCTION refuse_update();
CREATE TRIGGER review_events_stay BEFORE UPDATE ON review_events EXECUTE FUNCTION refuse_update();
